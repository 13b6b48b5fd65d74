"""Build assets/gallery from full MNIST and CIFAR-10: the VAEs, the models and the results that the pages open on.

What is there already is kept, so delete a part to have it made again.
"""

from typing import Any

from geoviz.cli.output import show_progress
from geoviz.data import planar
from geoviz.data.catalog import COLOUR_SAMPLE, SAMPLES
from geoviz.data.loading import load_dataset
from geoviz.evaluation.deepwdc_suites import suites_for
from geoviz.jobs.running import run_job
from geoviz.lessons.distributional import severity_curve
from geoviz.lessons.playground import OPENING_METHODS, Game, PlaygroundSettings, Recording
from geoviz.library.model_files import ModelFile, find_model
from geoviz.library.opening import Subject, open_subject
from geoviz.library.runs import Run
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.measures.defaults import is_colour
from geoviz.measures.pair_map import PairMap
from geoviz.measures.usual_embedding import usual_embedding
from geoviz.paths import ASSETS, PHOTOGRAPH_TOUR_FILE, TOUR_FILE
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.hardening_job import EXAMPLE_FILE, harden_in_memory
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.reports.settings import CompareSettings, HardenSettings, InspectSettings
from geoviz.smoothing.settings import CertifySettings
from geoviz.store import Store
from geoviz.store.files import TensorResult, read_tensors, write_json, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.transport.embeddings import Latent
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.reconstruction import stored_reconstruction
from geoviz.transport.settings import EmbeddingSettings
from scripts.run_studies import KEPT_MODELS
from scripts.tour import DIGITS, PHOTOGRAPHS, tour_figures

# A geodesic epoch sees twice the images, so the models that it is compared with get twice the epochs.
MODELS: dict[str, dict[str, Any]] = {
    "mnist-erm": {"method": "erm", "epochs": 20},
    "mnist-pgd": {"method": "pgd", "epochs": 10},
    "mnist-geodesic": {"method": "geodesic", "embedding": "vae", "labels": "mixed", "t_max": 0.5, "epochs": 10},
    "mnist-gaussian": {"method": "gaussian", "sigma": 0.5, "epochs": 20},
    "mnist-gaussian-geodesic": {"method": "gaussian+geodesic", "sigma": 0.5, "t_max": 0.3, "epochs": 10},
    "mnist-gaussian-sigma1": {"method": "gaussian", "sigma": 1.0, "epochs": 20},
    "mnist-gaussian-geodesic-sigma1": {"method": "gaussian+geodesic", "sigma": 1.0, "t_max": 0.3, "epochs": 10},
}
_CIFAR = {"data": "cifar10", "arch": "convnet", "lr": 0.008, "shift": 2}
_MOVING_PATCHES = {"embedding": "vae", "decoding": "move", "labels": "mixed", "t_max": 0.5, "synthetic_ratio": 0.25}
COLOUR_MODELS: dict[str, dict[str, Any]] = {
    "cifar-erm": _CIFAR | {"epochs": 8},
    "cifar-pgd": _CIFAR | {"method": "pgd", "eps": 0.5, "steps": 2, "epochs": 4},
    "cifar-geodesic": _CIFAR | _MOVING_PATCHES | {"method": "geodesic", "epochs": 3},
    "cifar-gaussian": _CIFAR | {"method": "gaussian", "sigma": 0.25, "epochs": 8},
}
_DIGITS = {"arch": "convnet", "epochs": 8, "batch_size": 64, "train_limit": 20_000}
_FEWER_PHOTOGRAPHS = _CIFAR | {"epochs": 3, "batch_size": 64, "train_limit": 20_000}
_SOLIDS = {"data": "solids", "arch": "pointnet-small", "perturb": "jitter", "epochs": 8, "batch_size": 32}
# A strong pull keeps the clouds near their ellipses, which is what the page is there to show.
_CLEAR_CLOUDS = {"head": "wdc", "bures_weight": 1, "diffusion_weight": 0.1}
DISTRIBUTIONAL: dict[str, dict[str, Any]] = {
    "mnist-wdc": _DIGITS | _CLEAR_CLOUDS,
    "mnist-softmax": _DIGITS,
    "cifar-wdc": _FEWER_PHOTOGRAPHS | _CLEAR_CLOUDS,
    "cifar-softmax": _FEWER_PHOTOGRAPHS,
    "solids-wdc": _SOLIDS | _CLEAR_CLOUDS,
    "solids-softmax": _SOLIDS,
}
OPENING_REPORTS = ("mnist-erm", "cifar-erm")
OPENING_COMPARISONS = (("mnist-erm", "mnist-pgd"), ("cifar-erm", "cifar-pgd"))


def trained(store: Store, name: str, settings: dict[str, Any]) -> ModelFile:
    show_progress(run_job(store, Run.create(store, TrainConfig(**{"data": "mnist"} | settings), name)))
    return find_model(store, name)


def save_recording(store: Store, recording: Recording) -> None:
    """In the form that a new `Recording` of the same game reads back."""
    assert recording.model
    tensors, header = recording.model.saved()
    frames = [frame.model_dump() for frame in recording.frames]
    TensorResult(tensors, header | {"frames": frames}).write(store.root / "results" / recording.file_name)


def save_vae(store: Store, name: str) -> None:
    """A colour VAE is kept in half precision, which halves what it adds to the wheel."""
    data = load_dataset(name)
    settings = EmbeddingSettings(embedding="vae")
    vae = show_progress(stored_embedding(store, data, settings))
    if is_colour(data.spec):
        path = store.root / "embeddings" / vae.key
        tensors, header = read_tensors(path)
        write_tensors(path, {key: tensor.half() for key, tensor in tensors.items()}, header)
        vae = show_progress(stored_embedding(store, data, settings))
    assert isinstance(vae, Latent)
    show_progress(stored_reconstruction(store, data, vae))


def on_its_sample(store: Store, file: ModelFile) -> Subject:
    data = file.load().card.data
    return show_progress(open_subject(store, file, SAMPLES.get(data, data)))


def save_pair_maps(store: Store, subject: Subject) -> None:
    """In its own embedding, and in the VAE, where it is shown beside a model that trained there."""
    for asked in ({}, {"embedding": "vae"}):
        embedding = show_progress(stored_embedding(store, subject.data, usual_embedding(store, [subject], **asked)))
        show_progress(PairMap(store, subject, embedding, "mixed").measure())


def save_certificates(store: Store, subject: Subject) -> None:
    if sigma := subject.model.card.sigma:
        draws = 1000 if is_colour(subject.data.spec) else 10_000  # as the Certify page asks
        request = CertifyRequest.of(subject, 200, CertifySettings(sigma=sigma, n=draws, live=True))
        show_progress(run_job(store, StoredCertification.create(store, request)))


def save_report(store: Store, subject: Subject) -> None:
    show_progress(run_job(store, StoredReport.create(store, InspectRequest.of(subject, InspectSettings()))))


def save_comparison(store: Store, subjects: list[Subject]) -> None:
    show_progress(run_job(store, StoredComparison.create(store, CompareRequest.of(subjects, CompareSettings()))))


def save_hardening(store: Store) -> None:
    """Only its result, for the Harden page to open on. It is timed, so run this on a quiet machine."""
    path = store.root / "results" / EXAMPLE_FILE
    if not path.exists():
        subject = on_its_sample(store, find_model(store, "mnist-erm"))
        settings = HardenSettings(sigma=0.5, minutes=0.25, limit=200)
        _, hardening = show_progress(harden_in_memory(store, subject, settings))
        hardening.write(path)


def main() -> None:
    store = Store(ASSETS / "gallery", gallery=None)
    sample = load_dataset()
    for name in SAMPLES:
        save_vae(store, name)
    files = [trained(store, name, settings) for name, settings in (MODELS | COLOUR_MODELS).items()]
    for file in files + [find_model(store, name) for name in KEPT_MODELS.values() if store.job("runs", name)]:
        subject = on_its_sample(store, file)
        save_pair_maps(store, subject)
        save_certificates(store, subject)
        if file.name in OPENING_REPORTS:
            save_report(store, subject)
    for names in OPENING_COMPARISONS:
        save_comparison(store, [on_its_sample(store, find_model(store, name)) for name in names])
    for name, settings in DISTRIBUTIONAL.items():
        subject = on_its_sample(store, trained(store, name, settings))
        for suite in suites_for(subject.data.spec):
            severity_curve(store, subject, suite)
    save_hardening(store)
    for method in OPENING_METHODS:
        opening_settings = PlaygroundSettings()
        points = planar.generated(planar.SHAPES[0], opening_settings.spread, opening_settings.seed)
        recording = Recording(Game(points, opening_settings.config(method)), store)
        if recording.model is None:
            list(recording.record())
            save_recording(store, recording)
    if not TOUR_FILE.exists():
        write_json(TOUR_FILE, tour_figures(store, sample, DIGITS))
    if not PHOTOGRAPH_TOUR_FILE.exists():
        write_json(PHOTOGRAPH_TOUR_FILE, tour_figures(store, load_dataset(COLOUR_SAMPLE), PHOTOGRAPHS))
    for lock in store.root.glob("*/*/lock"):
        lock.unlink()


if __name__ == "__main__":
    main()

"""Build assets/gallery from full MNIST: the VAE, the models and the results that the pages open on.

What is there already is kept, so delete a part to have it made again.
"""

from typing import Any

from geoviz.cli.output import show_progress
from geoviz.data import planar
from geoviz.data.catalog import SAMPLE
from geoviz.data.loading import load_dataset
from geoviz.evaluation.deepwdc_suites import suites_for
from geoviz.jobs.running import run_job
from geoviz.lessons.distributional import severity_curve
from geoviz.lessons.playground import OPENING_METHODS, Game, PlaygroundSettings, Recording
from geoviz.library.model_files import ModelFile, find_model
from geoviz.library.opening import open_subject
from geoviz.library.runs import Run
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.measures.pair_map import PairMap
from geoviz.paths import ASSETS, TOUR_FILE
from geoviz.reports.comparison import CompareSettings
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.report import InspectSettings
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.smoothing.settings import CertifySettings
from geoviz.store import Store
from geoviz.store.files import TensorResult, write_json
from geoviz.training.config import TrainConfig
from geoviz.transport.fitting import EmbeddingSettings, stored_embedding
from scripts.run_studies import BEST_MODELS
from scripts.tour import tour_figures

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
_DIGITS = {"arch": "convnet", "epochs": 8, "batch_size": 64, "train_limit": 20_000}
_SOLIDS = {"data": "solids", "arch": "pointnet-small", "perturb": "jitter", "epochs": 8, "batch_size": 32}
# A strong pull keeps the clouds near their ellipses, which is what the page is there to show.
_CLEAR_CLOUDS = {"head": "wdc", "bures_weight": 1, "diffusion_weight": 0.1}
DISTRIBUTIONAL: dict[str, dict[str, Any]] = {
    "mnist-wdc": _DIGITS | _CLEAR_CLOUDS,
    "mnist-softmax": _DIGITS,
    "solids-wdc": _SOLIDS | _CLEAR_CLOUDS,
    "solids-softmax": _SOLIDS,
}


def trained(store: Store, name: str, settings: dict[str, Any]) -> ModelFile:
    show_progress(run_job(store, Run.create(store, TrainConfig(**{"data": "mnist"} | settings), name)))
    return find_model(store, name)


def save_recording(store: Store, recording: Recording) -> None:
    """In the form that a new `Recording` of the same game reads back."""
    assert recording.model
    tensors, header = recording.model.saved()
    frames = [frame.model_dump() for frame in recording.frames]
    TensorResult(tensors, header | {"frames": frames}).write(store.root / "results" / recording.file_name)


def main() -> None:
    store = Store(ASSETS / "gallery", gallery=None)
    sample = load_dataset()
    vae = show_progress(stored_embedding(store, load_dataset("mnist"), EmbeddingSettings(embedding="vae")))
    files = [trained(store, name, settings) for name, settings in MODELS.items()]
    for file in files + [find_model(store, name) for name in BEST_MODELS.values() if store.job("runs", name)]:
        subject = show_progress(open_subject(store, file, sample))
        show_progress(PairMap(store, subject, vae, "mixed").measure())
        if sigma := subject.model.card.sigma:
            request = CertifyRequest.of(subject, 200, CertifySettings(sigma=sigma, n=10_000, live=True))
            show_progress(run_job(store, StoredCertification.create(store, request)))
    opening = InspectRequest.of(show_progress(open_subject(store, "mnist-erm", sample)), InspectSettings())
    show_progress(run_job(store, StoredReport.create(store, opening)))
    compared = [show_progress(open_subject(store, name, sample)) for name in ("mnist-erm", "mnist-pgd")]
    show_progress(run_job(store, StoredComparison.create(store, CompareRequest.of(compared, CompareSettings()))))
    for name, settings in DISTRIBUTIONAL.items():
        subject = show_progress(open_subject(store, trained(store, name, settings), settings.get("data", SAMPLE)))
        for suite in suites_for(subject.data.spec):
            severity_curve(store, subject, suite)
    for method in OPENING_METHODS:
        opening_settings = PlaygroundSettings()
        points = planar.generated(planar.SHAPES[0], opening_settings.spread, opening_settings.seed)
        recording = Recording(Game(points, opening_settings.config(method)), store)
        if recording.model is None:
            list(recording.record())
            save_recording(store, recording)
    if not TOUR_FILE.exists():
        write_json(TOUR_FILE, tour_figures(store, sample))
    for lock in store.root.glob("*/*/lock"):
        lock.unlink()


if __name__ == "__main__":
    main()

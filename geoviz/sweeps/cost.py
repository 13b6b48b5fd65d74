"""How long a sweep will take on this machine, before it starts."""

import timeit
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch

from geoviz.data.catalog import CATALOG, SAMPLE
from geoviz.data.dataset import Dataset, InputSpec
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.library.opening import Subject
from geoviz.measures.geodesic import GeodesicLoss
from geoviz.models.calling import device_of, logits_of
from geoviz.paths import data_folder
from geoviz.sweeps.plan import Sweep
from geoviz.training.estimate import embedding_seconds, estimated_seconds, seconds_an_example
from geoviz.transport.settings import EmbeddingSettings

_FORWARD_PASSES = 3  # that cost as much as a pass of training


def estimated_sweep_seconds(
    sweep: Sweep, data_of: Callable[[str], Dataset] = load_dataset, subjects: Sequence[Subject] = ()
) -> float:
    """For all its trials, one after another. Needs no download. `subjects` are its `sources`, opened."""
    sources = sweep.sources()
    pass_seconds = [_seconds_a_pass(subject) for subject in subjects]
    trials = sweep.trials()
    sizes = {name: _size(name, data_of) for name in {trial.config.data for trial in trials}}
    embeddings = set()
    for trial in trials:
        for settings in (trial.config.embedding_settings(), *sweep.steps(GeodesicLoss)):
            embeddings.add((trial.config.data, settings))
    # The gallery has MNIST's default VAE.
    to_fit = [(name, each) for name, each in embeddings if name not in (SAMPLE, "mnist") or not _is_default_vae(each)]
    total = sum(embedding_seconds(each, *sizes[name]) for name, each in to_fit)
    for trial in trials:
        spec, examples = sizes[trial.config.data]
        passes = sum(step.training_passes() for step in trial.measures.all_steps())
        if model := trial.given or trial.start:
            number = sources.index((model, trial.config.data))
            pace = _FORWARD_PASSES * pass_seconds[number]
            total += passes * pace + len(subjects[number].data.test) * pass_seconds[number]
            total += estimated_seconds(trial.config, spec, examples, pace) if trial.start else 0
        else:
            with suppress(UserError):  # Its network doesn't fit the data, so it will fail at once.
                total += estimated_seconds(trial.config, spec, examples)
                total += passes * seconds_an_example(trial.config.arch, spec)
    return total


def _seconds_a_pass(subject: Subject) -> float:
    inputs = torch.zeros(4, *subject.model.spec.shape, device=device_of(subject.model))
    timings = timeit.repeat(lambda: logits_of(subject.model, inputs).cpu(), repeat=2, number=1)
    return min(timings) / len(inputs)


def _is_default_vae(settings: EmbeddingSettings) -> bool:
    return settings.embedding_settings() == EmbeddingSettings(embedding="vae", decoding=settings.decoding)


def _size(name: str, data_of: Callable[[str], Dataset]) -> tuple[InputSpec, int]:
    if name in CATALOG and not (data_folder() / f"{name}.npz").is_file():
        return InputSpec.of_shape(CATALOG[name].shape), CATALOG[name].train_size
    data = data_of(name)
    return data.spec, len(data.train)

"""How long a sweep will take on this machine, before it starts."""

from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import InputSpec
from geoviz.data.loading import load_dataset, needs_download
from geoviz.experiments.estimate import certification_seconds, estimated_seconds, seconds_an_example
from geoviz.experiments.sweeps.plan import Sweep, Trial

_ATTACK_STEP = 0.5  # of a training pass
_AUTO_RUNS = 8
_DRAWS_FOR_A_RADIUS = 0.025  # of n, under early stopping


def estimated_sweep_seconds(sweep: Sweep) -> float:
    """For all its trials, one after another. Needs no download."""
    trials = sweep.trials()
    sizes = {name: _size(name) for name in {trial.config.data for trial in trials}}
    return sum(_seconds(trial, *sizes[trial.config.data]) for trial in trials)


def _size(name: str) -> tuple[InputSpec, int]:
    if needs_download(name):
        return InputSpec.of_shape(CATALOG[name].shape), CATALOG[name].train_size
    data = load_dataset(name)
    return data.spec, len(data.train)


def _seconds(trial: Trial, spec: InputSpec, examples: int) -> float:
    passes = sum(
        _ATTACK_STEP * step.limit * step.step_count * (_AUTO_RUNS if step.attack == "auto" else 1)
        for step in trial.measures.attack
    )
    samples = sum(
        step.limit * (step.n0 + step.n * (min(1, _DRAWS_FOR_A_RADIUS * len(step.radii)) if step.radii else 1))
        for step in trial.measures.certify
    )
    measuring = passes * seconds_an_example(arch := trial.config.arch, spec) + certification_seconds(
        arch, spec, samples
    )
    return estimated_seconds(trial.config, spec, examples) + measuring

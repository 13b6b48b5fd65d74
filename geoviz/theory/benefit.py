"""Theorem 4.3 as a map: where, over t and mₐ, augmentation lowers the error and where it raises it."""

import itertools
from typing import Any, get_args

import numpy as np

from geoviz.settings import Record
from geoviz.theory.expectation import class_mean, expected_error
from geoviz.theory.gaussian_model import SMALLEST, ErrorKind, break_even_t, classifier_error, effective_samples
from geoviz.theory.settings import ModelSettings, Source, TheorySettings
from geoviz.theory.simulation import fitted_directions, standard_error

_T_GRID = np.linspace(0, 0.5, 26)
_RATIOS = np.linspace(0, 10, 21)


class Simulated(Record):
    t: float
    ratio: int
    change: float  # of the error, paired over training sets
    standard_error: float


class BenefitMap(Record):
    factor: list[list[float]]  # the error over that without augmentation; a row for each ratio
    simulated: list[Simulated]


class Benefit(Record):
    settings: ModelSettings
    kind: ErrorKind
    plain_error: float
    t: list[float]
    ratios: list[float]
    break_even_t: list[float]  # for each ratio, with independent samples
    maps: dict[Source, BenefitMap]


def augmentation_benefit(**options: Any) -> Benefit:
    """`options` are the fields of `ModelSettings`."""
    given = ModelSettings(**options)
    kind: ErrorKind = "standard" if given.error == "all" else given.error
    plain = TheorySettings(**given.model_dump(), ratio=0)
    # The error depends on t and mₐ only through the effective sample size, which is within this range.
    log_gains = np.arange(-12, 13) / 12 * np.log(11)
    log_errors = np.log([max(SMALLEST, expected_error(kind, given.n0 * np.exp(step), plain)) for step in log_gains])

    log_plain_error = log_errors[12]  # the middle of the range, where the gain is 1

    def errors(settings: TheorySettings) -> Any:
        return classifier_error(kind, fitted_directions(settings), class_mean(settings), *settings.noise)

    maps = {}
    unaugmented = errors(plain)
    for source in get_args(Source):
        samples = np.array(
            [[effective_samples(given.n0, m, t, source == "independent") for t in _T_GRID] for m in _RATIOS]
        )
        simulated = []
        for t, ratio in itertools.product((0.05, 0.15, 0.25, 0.35, 0.45), (1, 3, 6, 9)):
            change = errors(plain.model_copy(update={"t": t, "ratio": ratio, "source": source})) - unaugmented
            change[np.abs(change) < 1e-9 * unaugmented] = 0  # rounding
            simulated.append(Simulated(t=t, ratio=ratio, change=change.mean(), standard_error=standard_error(change)))
        factor = np.exp(np.interp(np.log(samples / given.n0), log_gains, log_errors) - log_plain_error)
        maps[source] = BenefitMap(factor=factor.tolist(), simulated=simulated)
    return Benefit(
        settings=given,
        kind=kind,
        plain_error=np.exp(log_plain_error),
        t=_T_GRID.tolist(),
        ratios=_RATIOS.tolist(),
        break_even_t=[break_even_t(ratio) for ratio in _RATIOS],
        maps=maps,
    )

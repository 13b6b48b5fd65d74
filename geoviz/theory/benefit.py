"""Theorem 4.3 as a map: where, over t and mₐ, augmentation lowers the error and where it raises it."""

from typing import Any, get_args

import numpy as np

from geoviz.settings import Record
from geoviz.theory.expectation import class_mean, expected_error
from geoviz.theory.gaussian_model import SMALLEST, ErrorKind, break_even_t, classifier_error, effective_samples
from geoviz.theory.settings import ModelSettings, Source, TheorySettings
from geoviz.theory.simulation import fitted_directions, standard_error

_T, _RATIOS = np.linspace(0, 0.5, 26), np.linspace(0, 10, 21)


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
    # The error depends on t and mₐ only through what the samples are worth, which is within this range.
    steps = np.arange(-12, 13) / 12 * np.log(11)
    logs = np.log([max(SMALLEST, expected_error(kind, given.n0 * np.exp(step), plain)) for step in steps])

    def errors(settings: TheorySettings) -> Any:
        return classifier_error(kind, fitted_directions(settings), class_mean(settings), *settings.noise)

    maps, unaugmented = {}, errors(plain)
    for source in get_args(Source):
        samples = np.array([[effective_samples(given.n0, m, t, source == "independent") for t in _T] for m in _RATIOS])
        simulated = []
        for t, ratio in ((t, ratio) for t in (0.05, 0.15, 0.25, 0.35, 0.45) for ratio in (1, 3, 6, 9)):
            change = errors(plain.model_copy(update={"t": t, "ratio": ratio, "source": source})) - unaugmented
            change[np.abs(change) < 1e-9 * unaugmented] = 0  # rounding
            simulated.append(Simulated(t=t, ratio=ratio, change=change.mean(), standard_error=standard_error(change)))
        factor = np.exp(np.interp(np.log(samples / given.n0), steps, logs) - logs[12])
        maps[source] = BenefitMap(factor=factor.tolist(), simulated=simulated)
    return Benefit(
        settings=given,
        kind=kind,
        plain_error=np.exp(logs[12]),
        t=_T.tolist(),
        ratios=_RATIOS.tolist(),
        break_even_t=[break_even_t(ratio) for ratio in _RATIOS],
        maps=maps,
    )

"""Each error against one setting, with and without augmentation: closed form and Monte Carlo."""

from functools import cache
from typing import Any

import numpy as np

from geoviz.errors import UserError
from geoviz.settings import Record
from geoviz.theory.expectation import class_mean, expected_error
from geoviz.theory.gaussian_model import ERROR_KINDS, ErrorKind, break_even_t, classifier_error, effective_samples
from geoviz.theory.settings import TheorySettings
from geoviz.theory.simulation import fitted_directions

_MAX_DRAWN_VALUES = 5_000_000


class Curve(Record):
    kind: ErrorKind
    augmented: bool
    closed_form: list[float]  # at `x`
    simulated: list[float]  # at `simulated_x`
    standard_error: list[float]  # across training sets


class TheoryCurves(Record):
    settings: TheorySettings
    x: list[float]
    simulated_x: list[float]
    curves: list[Curve]
    best_possible: dict[ErrorKind, list[float]]  # the errors of θ = μ, at `x`
    effective_samples: float  # at the settings' own values
    break_even_t: float | None


def gaussian_errors(**options: Any) -> TheoryCurves:
    """`options` are the fields of `TheorySettings`."""
    settings = TheorySettings(**options)
    if settings.trials * settings.dim > _MAX_DRAWN_VALUES:
        raise UserError(f"trials times dim can be at most {_MAX_DRAWN_VALUES:,}. Lower --trials.")
    x, simulated_x = _axis(settings)
    mu, curves = class_mean(settings), []
    expected = cache(lambda kind, samples, eps: expected_error(kind, samples, settings.model_copy(update={"eps": eps})))
    for augmented in (False, True):
        line, dots = ([_at(settings, value, augmented) for value in values] for values in (x, simulated_x))
        fits = [fitted_directions(dot) for dot in dots]
        for kind in ERROR_KINDS:
            errors = np.array([classifier_error(kind, fit, mu, *_noise(d)) for fit, d in zip(fits, dots, strict=True)])
            curves.append(
                Curve(
                    kind=kind,
                    augmented=augmented,
                    closed_form=[expected(kind, _samples(point), point.eps) for point in line],
                    simulated=errors.mean(axis=1).tolist(),
                    standard_error=(errors.std(axis=1, ddof=1) / np.sqrt(settings.trials)).tolist(),
                )
            )
    return TheoryCurves(
        settings=settings,
        x=x,
        simulated_x=simulated_x,
        curves=curves,
        best_possible={k: [float(classifier_error(k, mu, mu, *_noise(point))) for point in line] for k in ERROR_KINDS},
        effective_samples=_samples(settings),
        break_even_t=break_even_t(settings.ratio) if settings.source == "independent" and settings.ratio else None,
    )


def _axis(settings: TheorySettings) -> tuple[list[float], list[float]]:
    if settings.against == "n0":
        counts = np.unique(np.geomspace(1, 200, 31).round().astype(int)).tolist()
        return counts, counts[::3]
    if settings.against == "ratio":
        return (np.arange(31) / 3).tolist(), list(range(11))
    values = np.linspace(0, 0.5 if settings.against == "t" else max(1.0, settings.eps), 31).tolist()
    return values, values[::3]


def _at(settings: TheorySettings, value: float, augmented: bool) -> TheorySettings:
    return settings.model_copy(update={settings.against: value} | ({} if augmented else {"ratio": 0}))


def _noise(settings: TheorySettings) -> tuple[float, float, float]:
    return settings.sigma, settings.eps, settings.sigma_smooth


def _samples(settings: TheorySettings) -> float:
    return effective_samples(settings.n0, settings.ratio, settings.t, settings.source == "independent")

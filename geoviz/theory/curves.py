"""Each error against one setting, with and without augmentation: closed form and Monte Carlo."""

from typing import Any

import numpy as np

from geoviz.settings import Record
from geoviz.theory.expectation import class_mean, effective_size, expected_error
from geoviz.theory.gaussian_model import ERROR_KINDS, ErrorKind, break_even_t, classifier_error
from geoviz.theory.settings import TheorySettings
from geoviz.theory.simulation import fitted_directions, standard_error

_COUNTS = {"n0": (1, 200), "dim": (2, 500)}
_RANGES = {"t": (0.0, 0.5), "eps": (0.0, 1.0), "sigma": (0.2, 3.0), "sigma_smooth": (0.0, 5.0)}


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
    kinds = ERROR_KINDS if settings.error == "all" else (settings.error,)
    x, simulated_x = _axis(settings)
    curves = []
    for augmented in (False, True):
        line = [_at(settings, value, augmented) for value in x]
        dots = [_at(settings, value, augmented) for value in simulated_x]
        fits = [(fitted_directions(dot), class_mean(dot), *dot.noise) for dot in dots]
        for kind in kinds:
            errors = np.array([classifier_error(kind, *fit) for fit in fits])
            curves.append(
                Curve(
                    kind=kind,
                    augmented=augmented,
                    closed_form=[expected_error(kind, effective_size(point), point) for point in line],
                    simulated=errors.mean(axis=1).tolist(),
                    standard_error=standard_error(errors).tolist(),
                )
            )
    ideal = [(class_mean(point), point.noise) for point in line]
    return TheoryCurves(
        settings=settings,
        x=x,
        simulated_x=simulated_x,
        curves=curves,
        best_possible={k: [float(classifier_error(k, mu, mu, *noise)) for mu, noise in ideal] for k in kinds},
        effective_samples=effective_size(settings),
        break_even_t=break_even_t(settings.ratio) if settings.source == "independent" and settings.ratio else None,
    )


def _axis(settings: TheorySettings) -> tuple[list[float], list[float]]:
    if settings.against in _COUNTS:
        counts = np.unique(np.geomspace(*_COUNTS[settings.against], 25).round().astype(int)).tolist()
        return counts, counts[::3]
    if settings.against == "ratio":
        return (np.arange(31) / 3).tolist(), list(range(11))
    low, high = _RANGES[settings.against]
    values = np.linspace(low, max(high, getattr(settings, settings.against)), 31).tolist()
    return values, values[::3]


def _at(settings: TheorySettings, value: float, augmented: bool) -> TheorySettings:
    changes: dict[str, float] = {settings.against: value}
    if not augmented:
        changes["ratio"] = 0
    return settings.model_copy(update=changes)

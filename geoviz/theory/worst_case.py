"""Proposition 3.1, corrected: the worst Gaussian within a Wasserstein ball also widens."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from geoviz.settings import Record
from geoviz.theory.settings import WorstCaseSettings
from geoviz.theory.simulation import standard_error


class WorstGaussian(Record):
    mean: float  # along μ
    sd: float
    error: float


def worst_gaussian(mu_norm: float, sigma: float, eps: float) -> WorstGaussian:
    """In the (mean, sd) plane W2 is Euclidean, and the worst point is where a line from the origin meets the ball."""
    if eps >= mu_norm:
        return WorstGaussian(mean=0, sd=sigma, error=0.5)  # The classes can be made one.
    z = (mu_norm**2 - eps**2) / (mu_norm * sigma + eps * math.sqrt(mu_norm**2 + sigma**2 - eps**2))
    step = eps / math.hypot(1, z)
    return WorstGaussian(mean=mu_norm - step, sd=sigma + step * z, error=ndtr(-z))


class WorstCase(Record):
    settings: WorstCaseSettings
    worst: WorstGaussian
    printed: WorstGaussian  # the shift to (1 - ε)μ
    eps: list[float]
    errors: list[float]
    shift_only_errors: list[float]  # on the geodesic to the other class
    printed_errors: list[float]
    simulated_eps: list[float]
    simulated: list[float]
    standard_error: list[float]


def worst_case(**options: Any) -> WorstCase:
    """`options` are the fields of `WorstCaseSettings`."""
    settings = WorstCaseSettings(**options)
    eps = np.linspace(0, max(1.2 * settings.mu_norm, settings.eps), 61)
    worst = [worst_gaussian(settings.mu_norm, settings.sigma, each) for each in eps]
    draws = np.random.default_rng(settings.seed).standard_normal((len(worst[::6]), settings.trials))
    wrong = np.array([each.mean + each.sd * row < 0 for each, row in zip(worst[::6], draws, strict=True)], float)
    return WorstCase(
        settings=settings,
        worst=worst_gaussian(settings.mu_norm, settings.sigma, settings.eps),
        printed=WorstGaussian(
            mean=(1 - settings.eps) * settings.mu_norm,
            sd=settings.sigma,
            error=ndtr((settings.eps - 1) * settings.mu_norm / settings.sigma),
        ),
        eps=eps.tolist(),
        errors=[each.error for each in worst],
        shift_only_errors=ndtr(np.minimum(eps - settings.mu_norm, 0) / settings.sigma).tolist(),
        printed_errors=ndtr((eps - 1) * settings.mu_norm / settings.sigma).tolist(),
        simulated_eps=eps[::6].tolist(),
        simulated=wrong.mean(axis=1).tolist(),
        standard_error=standard_error(wrong).tolist(),
    )

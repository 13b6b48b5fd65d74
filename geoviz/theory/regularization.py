"""Proposition 3.3, corrected: for a linear model the geodesic regulariser only shortens θ."""

from typing import Any

import numpy as np

from geoviz.settings import Record
from geoviz.theory.gaussian_model import Array
from geoviz.theory.settings import RegularizerPathSettings
from geoviz.theory.simulation import standard_error

_WEIGHTS = np.geomspace(1e-3, 10, 41)


def regularized_solution(mu: Array, lambda1: float, lambda2: float, factor: float = 4) -> Array:
    """The variation of the loss along the geodesic is 2|θ·μ|, whose square brings the 4. The paper has 1."""
    return np.asarray(mu / (lambda2 + factor * lambda1 * mu @ mu))


class RegularizerPath(Record):
    settings: RegularizerPathSettings
    norm: float  # of θ, at the settings' own λ₁
    lambda1: list[float]
    norms: list[float]
    printed_norms: list[float]
    t: list[float]
    loss: list[float]  # -yθ·x along the geodesic, with y = 2t - 1
    unregularized_loss: list[float]
    simulated: list[float]  # at every fourth t
    standard_error: list[float]


def regularizer_path(**options: Any) -> RegularizerPath:
    """`options` are the fields of `RegularizerPathSettings`."""
    settings = RegularizerPathSettings(**options)

    def norm(lambda1: float, factor: float = 4) -> float:
        return float(regularized_solution(np.array([settings.mu_norm]), lambda1, settings.lambda2, factor)[0])

    t = np.arange(41) / 40
    label = 2 * t - 1
    starts = np.random.default_rng(settings.seed).normal(
        -settings.mu_norm, settings.sigma, (len(t[::4]), settings.trials)
    )
    losses = -label[::4, None] * norm(settings.lambda1) * (starts + 2 * settings.mu_norm * t[::4, None])
    return RegularizerPath(
        settings=settings,
        norm=norm(settings.lambda1),
        lambda1=_WEIGHTS.tolist(),
        norms=[norm(each) for each in _WEIGHTS],
        printed_norms=[norm(each, factor=1) for each in _WEIGHTS],
        t=t.tolist(),
        loss=(-(label**2) * norm(settings.lambda1) * settings.mu_norm).tolist(),
        unregularized_loss=(-(label**2) * norm(0) * settings.mu_norm).tolist(),
        simulated=losses.mean(axis=1).tolist(),
        standard_error=standard_error(losses).tolist(),
    )

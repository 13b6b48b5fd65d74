"""The expected error of the estimate θ̂ = mean(y·x), over training sets."""

from functools import lru_cache

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr

from geoviz.theory.gaussian_model import SMALLEST, Array, ErrorKind, effective_samples, error_at_margin
from geoviz.theory.settings import TheorySettings

# The trapezoid rule converges geometrically under a Gaussian weight, and its even steps also cope with sharp errors.
_STEP = 0.25
_CUTOFFS = (7, 15, 37)  # standard deviations
_ANGLES = np.linspace(0, np.pi, 513)
_DRAWN_VALUES = 20_000
_RATIO_BINS = 16


def class_mean(settings: TheorySettings) -> Array:
    return np.full(settings.dim, settings.mu_norm / np.sqrt(settings.dim))


def effective_size(settings: TheorySettings) -> float:
    """The effective sample size of the whole training set, real and synthetic."""
    return effective_samples(settings.n0, settings.ratio, settings.t, settings.source == "independent")


def expected_error(kind: ErrorKind, samples: float, settings: TheorySettings) -> float:
    """θ̂ is N(μ, σ²I/samples). Its angle to μ depends on one normal and one χ² variable, so integrate over those."""
    return _expected(kind, samples, settings.dim, settings.mu_norm, settings.noise)


@lru_cache(maxsize=4096)
def _expected(kind: ErrorKind, samples: float, dim: int, mu_norm: float, noise: tuple[float, float, float]) -> float:
    for cutoff in _CUTOFFS:
        nodes, weights, across = _quadrature(cutoff, dim - 1)
        along = np.sqrt(samples) * mu_norm / noise[0] + nodes[:, None]
        if kind == "linf":
            errors = np.exp(np.interp(np.arctan2(across, along), _ANGLES, _log_linf_errors(dim, mu_norm, noise)))
        else:
            errors = error_at_margin(kind, mu_norm * along / np.sqrt(along**2 + across**2), 1.0, *noise)
        # A tiny error may come from the rare training sets that the nodes leave out.
        total = float(weights @ errors @ weights)
        if total > 1e4 * ndtr(-cutoff):
            break
    return min(1.0, total)


@lru_cache(maxsize=128)
def _quadrature(cutoff: int, degrees_of_freedom: int) -> tuple[Array, Array, Array]:
    """Normal nodes, their weights, and the quantiles of the χ distribution that match them."""
    nodes = np.arange(-cutoff, cutoff + _STEP / 2, _STEP)
    weights = np.exp(-(nodes**2) / 2)
    tails = ndtr(-np.abs(nodes))
    halves = np.where(
        nodes < 0, gammaincinv(degrees_of_freedom / 2, tails), gammainccinv(degrees_of_freedom / 2, tails)
    )
    return nodes, weights / weights.sum(), np.sqrt(2 * halves).clip(min=1e-100)


@lru_cache(maxsize=64)
def _log_linf_errors(dim: int, mu_norm: float, noise: tuple[float, float, float]) -> Array:
    errors = error_at_margin("linf", mu_norm * np.cos(_ANGLES)[:, None], _l1_ratios(dim), *noise)
    return np.asarray(np.log(errors.mean(axis=1).clip(min=SMALLEST * 1e-7)))


@lru_cache(maxsize=64)
def _l1_ratios(dim: int) -> Array:
    """‖θ‖₁/‖θ‖₂ also depends on θ's direction across μ. For each angle, its means over quantile bins of those."""
    count = _RATIO_BINS * max(2, _DRAWN_VALUES // dim // _RATIO_BINS // 2)
    across = np.random.default_rng(0).standard_normal((count, dim), np.float32)
    across -= across.mean(axis=1, keepdims=True)
    across = np.concatenate([across, -across]) / np.tile(np.linalg.norm(across, axis=1, keepdims=True), (2, 1))
    angles = _ANGLES[:257:4]  # Antithetic draws make it symmetric about a right angle.
    ratios = [np.abs(float(np.sin(a)) * across + float(np.cos(a) / np.sqrt(dim))).sum(axis=1) for a in angles]
    binned = np.sort(ratios, axis=1).reshape(len(angles), _RATIO_BINS, -1).mean(axis=2)
    return np.stack([np.interp(np.minimum(_ANGLES, np.pi - _ANGLES), angles, each) for each in binned.T], axis=1)

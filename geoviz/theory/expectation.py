"""The expected error of the estimate θ̂ = mean(y·x), over training sets."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from geoviz.theory.gaussian_model import Array, ErrorKind, classifier_error, error_at_margin
from geoviz.theory.settings import TheorySettings

# The trapezoid rule converges geometrically under a Gaussian weight, and its even steps also cope with sharp errors.
_NODES = np.linspace(-9, 9, 73)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_DRAWN_VALUES = 60_000


def class_mean(settings: TheorySettings) -> Array:
    return np.full(settings.dim, settings.mu_norm / np.sqrt(settings.dim))


def expected_error(kind: ErrorKind, samples: float, settings: TheorySettings) -> float:
    """θ̂ is N(μ, σ²I/samples). Its margin depends on one normal and one χ² variable, so integrate over those."""
    noise = (settings.sigma, settings.eps, settings.sigma_smooth)
    if kind == "linf":
        # ‖θ̂‖₁ depends on every coordinate, so this one is an average over draws of θ̂.
        mu = class_mean(settings)
        theta = mu + settings.sigma / np.sqrt(samples) * _normal_draws(settings.dim)
        return float(classifier_error(kind, theta, mu, *noise).mean())
    along = np.sqrt(samples) * settings.mu_norm / settings.sigma + _NODES[:, None]
    margin = settings.mu_norm * along / np.sqrt(along**2 + _chi_squared_nodes(settings.dim - 1))
    return float(_WEIGHTS @ error_at_margin(kind, margin, 1.0, *noise) @ _WEIGHTS)


@lru_cache(maxsize=16)
def _chi_squared_nodes(freedom: int) -> Array:
    return np.asarray(2 * gammaincinv(freedom / 2, ndtr(_NODES).clip(1e-20, 1 - 1e-16)))


@lru_cache(maxsize=16)
def _normal_draws(dim: int) -> Array:
    """Stratified in each coordinate and mirrored, which is far steadier than plain draws."""
    count = max(64, _DRAWN_VALUES // dim // 2)
    strata = np.tile(ndtri((np.arange(count) + 0.5) / count)[:, None], dim)
    draws = np.random.default_rng(0).permuted(strata / strata.std(), axis=0)
    return np.concatenate([draws, -draws])

"""Confidence bounds on a class's share of the votes, and the radii that they prove."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, betaincc, betaincinv, ndtri

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
NO_RADIUS = -1.0  # Not even radius 0 is proved.


def lower_bound(votes: ArrayLike, draws: ArrayLike, alpha: float) -> Floats:
    """The one-sided Clopper-Pearson bound."""
    k, n = np.asarray(votes), np.asarray(draws)
    return np.where(k > 0, betaincinv(np.maximum(k, 1), n - k + 1, alpha), 0.0)


def upper_bound(votes: ArrayLike, draws: ArrayLike, alpha: float) -> Floats:
    return 1 - lower_bound(np.subtract(draws, votes), draws, alpha)


def radius_for(share: Floats, sigma: float) -> Floats:
    """The ℓ2 radius of Cohen et al. for a class with at least this share."""
    return np.where(share > 0.5, sigma * ndtri(share), NO_RADIUS)


def largest_radius(sigma: float, n: int, alpha: float) -> float:
    """What n unanimous votes prove."""
    return float(radius_for(lower_bound(n, n, alpha), sigma))


def chance_of_at_most(errors: Counts, draws: int, rate: Floats) -> Floats:
    """The binomial distribution function, for `errors` from -1 to draws - 1."""
    return np.where(errors < 0, 0.0, betaincc(np.maximum(errors, 0) + 1, draws - errors, rate))


def allowed_errors(draws: int, rate: Floats, level: Floats | float) -> Counts:
    """The most wrong votes that still show, at this level, that their rate is below `rate`; -1 if none do."""
    low, high = np.full(rate.shape, -1), np.full(rate.shape, draws)
    while (high - low > 1).any():
        middle = (low + high) // 2
        passes = chance_of_at_most(middle, draws, rate) <= level
        low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    return low


def rank_test(top: Counts, runner_up: Counts) -> Floats:
    """The two-sided p-value of the two leading classes being tied."""
    return np.minimum(1.0, 2 * betainc(np.maximum(top, 1), runner_up + 1, 0.5))

"""Monte Carlo: draw whole training sets, augment them and fit θ̂ = mean(y·x) to each."""

from functools import lru_cache

import numpy as np

from geoviz.errors import UserError
from geoviz.theory.expectation import class_mean
from geoviz.theory.gaussian_model import Array
from geoviz.theory.settings import TheorySettings

_MAX_DRAWN_VALUES = 1_000_000


def standard_error(draws: Array) -> Array:
    """Of the mean along the last axis."""
    return np.asarray(draws.std(axis=-1, ddof=1) / np.sqrt(draws.shape[-1]))


def fitted_directions(settings: TheorySettings) -> Array:
    """θ̂ up to scale, for each trial. Points of one curve share their draws, so that they differ by the setting alone.

    A sum of k samples of y·x is N(kμ, kσ²I), so each part of a training set is drawn as its sum.
    """
    if settings.trials * settings.dim > _MAX_DRAWN_VALUES:
        most = _MAX_DRAWN_VALUES // settings.dim
        raise UserError(f"In {settings.dim} dimensions, at most {most:,} trials (--trials) fit. Ask for fewer.")
    mu = class_mean(settings)
    noise = settings.sigma * _noise(settings.seed, settings.trials, settings.dim)
    per_class, odd = divmod(settings.n0, 2)
    negatives = -per_class * mu + np.sqrt(per_class) * noise[0]
    positives = per_class * mu + np.sqrt(per_class) * noise[1]
    total = positives - negatives + odd * (mu + noise[2])
    if settings.source == "independent":
        synthetic = settings.ratio * settings.n0
        return np.asarray(total + synthetic * (1 - 2 * settings.t) * mu + np.sqrt(synthetic) * noise[3])
    # Every one-to-one pairing gives these sums; each point takes the label of the end that it started from.
    from_negatives = negatives + settings.t * (positives - negatives)
    from_positives = positives + settings.t * (negatives - positives)
    return np.asarray(total + settings.ratio * (from_positives - from_negatives))


@lru_cache(maxsize=10)
def _noise(seed: int, trials: int, dim: int) -> Array:
    return np.random.default_rng(seed).standard_normal((4, trials, dim))

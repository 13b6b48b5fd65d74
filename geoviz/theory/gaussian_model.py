"""Errors of the classifier sign(θ·x) when x given y = ±1 is N(yμ, σ²I)."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]
ErrorKind = Literal["standard", "l2", "linf", "smoothed"]
ERROR_KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)
SMALLEST = 1e-300  # Floating point ends soon after this.


def error_at_margin(
    kind: ErrorKind, margin: Array, l1_ratio: Array | float, sigma: float, eps: float, sigma_smooth: float
) -> Array:
    """`margin` is μ·θ/‖θ‖₂ and `l1_ratio` is ‖θ‖₁/‖θ‖₂. The smoothed error is that on one noisy copy."""
    lost = {"l2": eps, "linf": eps * l1_ratio}.get(kind, 0.0)
    spread = np.hypot(sigma, sigma_smooth) if kind == "smoothed" else sigma
    return np.asarray(ndtr((lost - margin) / spread))


def classifier_error(kind: ErrorKind, theta: Array, mu: Array, sigma: float, eps: float, sigma_smooth: float) -> Array:
    """The error of each θ along the last axis."""
    length = np.linalg.norm(theta, axis=-1)
    return error_at_margin(kind, theta @ mu / length, np.abs(theta).sum(axis=-1) / length, sigma, eps, sigma_smooth)


def effective_samples(n0: float, ratio: float, t: float, independent: bool = True) -> float:
    """How many real samples would estimate θ's direction as well as n0 real and ratio·n0 synthetic ones."""
    gain = 1 + ratio * (1 - 2 * t)
    if independent:
        return n0 * gain**2 / (1 + ratio)
    # Interpolating the training set only weights its paired examples; an odd one out stays unpaired.
    odd = n0 % 2
    return (odd + (n0 - odd) * gain) ** 2 / (odd + (n0 - odd) * gain**2)


def break_even_t(ratio: float) -> float:
    """Independent synthetic samples help only at a smaller t than this."""
    return float(1 - 1 / (1 + np.sqrt(1 + ratio))) / 2

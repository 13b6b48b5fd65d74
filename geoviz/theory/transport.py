"""Optimal transport between two Gaussians, in closed form."""

from typing import Any

import numpy as np

from geoviz.settings import Record
from geoviz.theory.gaussian_model import Array
from geoviz.theory.settings import TransportSettings

_PARTICLES = 60


def _power(covariance: Array, exponent: float) -> Array:
    values, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * values.clip(min=0) ** exponent @ axes.T)


def squared_w2(mean0: Array, cov0: Array, mean1: Array, cov1: Array) -> float:
    root = _power(cov0, 0.5)
    shapes = np.trace(cov0 + cov1 - 2 * _power(root @ cov1 @ root, 0.5))
    return float(np.square(mean0 - mean1).sum() + max(0, shapes))


def map_matrix(cov0: Array, cov1: Array) -> Array:
    """The optimal map is x ↦ mean1 + T (x - mean0)."""
    root = _power(cov1, 0.5)
    return np.asarray(root @ _power(root @ cov0 @ root, -0.5) @ root)


def geodesic_point(mean0: Array, cov0: Array, mean1: Array, cov1: Array, t: float) -> tuple[Array, Array]:
    stretch = (1 - t) * np.eye(len(cov0)) + t * map_matrix(cov0, cov1)
    return (1 - t) * mean0 + t * mean1, stretch @ cov0 @ stretch


class GaussianTransport(Record):
    settings: TransportSettings
    w2: float
    map_matrix: list[list[float]]
    t: list[float]
    means: list[list[float]]  # at each t
    covariances: list[list[list[float]]]
    starts: list[list[float]]  # draws from the first Gaussian
    ends: list[list[float]]  # where the map sends them


def gaussian_transport(**options: Any) -> GaussianTransport:
    """`options` are the fields of `TransportSettings`."""
    settings = TransportSettings(**options)
    mean0, mean1 = np.array([[-0.5, 0], [0.5, 0]]) * settings.distance
    cov0, cov1 = (
        _covariance(settings.length0, settings.width0, settings.angle0),
        _covariance(settings.length1, settings.width1, settings.angle1),
    )
    matrix = map_matrix(cov0, cov1)
    t = np.arange(21) / 20
    path = [geodesic_point(mean0, cov0, mean1, cov1, each) for each in t]
    draws = np.random.default_rng(settings.seed).standard_normal((_PARTICLES, 2)) @ _power(cov0, 0.5)
    return GaussianTransport(
        settings=settings,
        w2=np.sqrt(squared_w2(mean0, cov0, mean1, cov1)),
        map_matrix=matrix.tolist(),
        t=t.tolist(),
        means=[mean.tolist() for mean, _ in path],
        covariances=[covariance.tolist() for _, covariance in path],
        starts=(mean0 + draws).tolist(),
        ends=(mean1 + draws @ matrix).tolist(),
    )


def _covariance(length: float, width: float, degrees: float) -> Array:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.array([[cos, -sin], [sin, cos]]) * [length, width]
    return np.asarray(axes @ axes.T)

"""Point clouds, whose points have no order: how to compare two, and which point goes where."""

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.dataset import InputSpec
from geoviz.devices import seeded_generator
from geoviz.transport.couplings import assignment

_DIRECTIONS = 32
_QUANTILES = 32
_EXACT_POINTS = 128


def is_point_cloud(spec: InputSpec) -> bool:
    """Any input with two axes has the kind "cloud", a spectrogram too."""
    return spec.kind == "cloud" and spec.shape[1] == 3


def shape_features(clouds: Tensor) -> Tensor:
    """Quantiles along fixed directions. Their distance approximates the sliced Wasserstein distance, up to a factor."""
    directions = F.normalize(torch.randn(3, _DIRECTIONS, generator=seeded_generator("cpu", 0)), dim=0)
    ordered = (clouds @ directions.to(clouds)).sort(dim=1).values
    return ordered[:, :: max(1, clouds.shape[1] // _QUANTILES)].flatten(1)


def matched_points(first: Tensor, second: Tensor) -> Tensor:
    """`second`'s points, each in the place of the point of `first` that travels to it; both are (clouds, points, 3).

    The matching is optimal up to 128 points. Larger clouds are first cut in halves, across their widest side.
    """
    points = first.shape[1]
    if points <= _EXACT_POINTS:
        return second.take_along_dim(assignment(first, second)[:, :, None], dim=1)
    widest = (first.var(dim=1) + second.var(dim=1)).argmax(dim=1)[:, None, None]
    first_order, second_order = (each.take_along_dim(widest, dim=2).argsort(dim=1) for each in (first, second))
    first_halves = first.take_along_dim(first_order, dim=1).tensor_split(2, dim=1)
    second_halves = second.take_along_dim(second_order, dim=1).tensor_split(2, dim=1)
    matched = torch.cat([matched_points(*halves) for halves in zip(first_halves, second_halves, strict=True)], dim=1)
    return matched.take_along_dim(first_order.argsort(dim=1), dim=1)

"""Laying items out on a grid so that similar ones are neighbours: linear assignment sorting (Barthel et al., 2023)."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_ASPECT = 1.5
_ROUNDS = 30
_CLASS_WEIGHT = 1.5  # against the spread of the features, so that each class keeps to one region


def grid_shape(count: int) -> tuple[int, int]:
    """The rows and columns of a wide grid that this many items can fill."""
    rows = max(1, round(math.sqrt(count / _ASPECT)))
    return rows, count // rows


def arranged(features: Tensor, labels: Tensor, shape: tuple[int, int]) -> Tensor:
    """The item in each cell. There are as many items as cells."""
    from scipy.ndimage import gaussian_filter
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    classes = F.one_hot(labels.unique(return_inverse=True)[1])
    points = torch.cat([_coordinates(features), _CLASS_WEIGHT * classes], dim=1).numpy()
    order = np.random.default_rng(0).permutation(len(points))
    # Each round gives every cell the item that best fits its surroundings, which narrow from round to round.
    for radius in np.geomspace(max(shape) / 3, 0.6, _ROUNDS):
        surroundings = gaussian_filter(points[order].reshape(*shape, -1), (radius, radius, 0))
        order = linear_sum_assignment(cdist(surroundings.reshape(len(points), -1), points, "sqeuclidean"))[1]
    return torch.from_numpy(order).view(shape)


def _coordinates(features: Tensor) -> Tensor:
    """The same distances, scaled to a mean square of 1 from the centre, in no more dimensions than there are items."""
    centred = features.flatten(1).cpu() - features.flatten(1).cpu().mean(dim=0)
    values, vectors = torch.linalg.eigh((centred @ centred.T).double())
    values = values.clamp(min=0)
    return vectors * (values / values.mean().clamp(min=1e-12)).sqrt()

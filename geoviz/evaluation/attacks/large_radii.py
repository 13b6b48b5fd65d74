"""Attacking within a ball far larger than the data, where steps of its own size would overflow or saturate."""

import math

import torch
from torch import Tensor

from geoviz.data.dataset import InputSpec
from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.settings import Norm

_LARGEST_RADIUS = 1e18  # Its square still fits in float32.
_GROWTH = 100


def radii_to_try(norm: Norm, eps: float, spec: InputSpec, inputs: Tensor) -> tuple[list[float], bool]:
    """Rising radii, none above eps, and whether the ball around each input holds all the others."""
    width = spec.bounds[1] - spec.bounds[0] if spec.bounds else max(1.0, float(inputs.max()) - float(inputs.min()))
    diameter = width * math.sqrt(inputs[0].numel()) if norm == "l2" else width
    if eps < diameter:
        return [eps], False
    radii = [diameter]
    while not spec.bounds and radii[-1] < min(eps, _LARGEST_RADIUS):
        radii.append(min(_GROWTH * radii[-1], eps, _LARGEST_RADIUS))
    return radii, True


def other_class(batch: AttackBatch, inputs: Tensor, answers: Tensor) -> Tensor:
    """For each row, one of these inputs that the model puts in another class, if there is one."""
    unlike_first = (answers != answers[0]).int().argmax()
    return inputs[torch.where(batch.labels == answers[0], unlike_first, 0)]

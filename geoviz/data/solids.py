"""Generated solids: point clouds that need no download."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.dataset import NamedSetFiles, Split

POINTS = 256
_ARC = torch.linspace(0, math.pi, 25)
_RING = torch.linspace(0, 2 * math.pi, 25)
# Each is an outline of (radius, height) points, turned about the vertical axis; some have a square cross-section.
_OUTLINES = {
    "ball": (torch.stack([_ARC.sin(), _ARC.cos()], dim=1), False),
    "box": (torch.tensor([[0, 1], [1, 1], [1, -1], [0, -1.0]]), True),
    "cone": (torch.tensor([[0, 1], [1, -1], [0, -1.0]]), False),
    "cylinder": (torch.tensor([[0, 1], [0.7, 1], [0.7, -1], [0, -1.0]]), False),
    "pyramid": (torch.tensor([[0, 0.8], [1, -0.8], [0, -0.8]]), True),
    "ring": (torch.stack([1 + 0.35 * _RING.cos(), 0.35 * _RING.sin()], dim=1), False),
}


def generate() -> NamedSetFiles:
    generator = torch.Generator().manual_seed(0)
    train, test = (
        Split(
            torch.stack([_solids(*outline, count, generator) for outline in _OUTLINES.values()], dim=1).flatten(0, 1),
            torch.arange(len(_OUTLINES)).repeat(count),
        ).subset(torch.randperm(count * len(_OUTLINES), generator=generator))
        for count in (300, 100)
    )
    return NamedSetFiles(train, test, tuple(_OUTLINES))


def _solids(outline: Tensor, square: bool, count: int, generator: torch.Generator) -> Tensor:
    fine = F.interpolate(outline.T[None], 64 * (len(outline) - 1) + 1, mode="linear", align_corners=True)[0].T
    areas = fine.diff(dim=0).norm(dim=1) * fine[1:, 0].abs()
    radius, height = fine[1:][torch.multinomial(areas, count * POINTS, True, generator=generator)].T
    around = F.normalize(torch.randn(count * POINTS, 2, generator=generator), math.inf if square else 2)
    points = torch.cat([radius[:, None] * around, height[:, None]], dim=1).view(count, POINTS, 3)
    points = (points - points.mean(dim=1, keepdim=True)) * (0.85 + 0.3 * torch.rand(count, 1, 3, generator=generator))
    return points / points.norm(dim=2).amax(dim=1)[:, None, None]

"""Labelled points in the plane, for the playground. Any such set can be written into a link."""

import base64
import binascii
import math

import numpy as np
import torch
from torch import Tensor

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError

EXTENT = 4.0  # The plane shown runs this far each way.
MAX_POINTS = 500
MAX_CLASSES = 6
FEWEST_IN_A_CLASS = 5
SHAPES = ("moons", "circles", "spirals", "gaussians", "three classes")
_POINTS = 360


def generated(shape: str, spread: float, seed: int, count: int = _POINTS) -> Split:
    draws = np.random.default_rng(seed)
    labels = np.arange(count) % (3 if shape == "three classes" else 2)
    along = draws.random(count)
    side = 1 - 2.0 * labels
    if shape == "moons":
        places = side * (2 * np.exp(1j * math.pi * along) - 1 - 0.4j)
    elif shape == "circles":
        places = np.where(labels, 1.1, 2.9) * np.exp(2j * math.pi * along)
    elif shape == "spirals":
        places = side * (0.5 + 2.8 * np.sqrt(along)) * np.exp(2.2j * math.pi * np.sqrt(along))
    else:
        blobs = 0.7 * draws.standard_normal(count) * 1j + 0.35 * draws.standard_normal(count)
        places = (1.8 + blobs) * np.exp(1j * (0.5 + 2 * math.pi * labels / (labels.max() + 1)))
    points = np.stack([places.real, places.imag], axis=1) + spread * draws.standard_normal((count, 2))
    return Split(torch.tensor(points, dtype=torch.float32).clamp(-EXTENT, EXTENT), torch.tensor(labels))


def spirals() -> tuple[Split, Split, tuple[str, ...]]:
    """As a data set: training points, test points and class names."""
    return generated("spirals", 0.15, seed=0), generated("spirals", 0.15, seed=1, count=5 * _POINTS), ("0", "1")


def scaled_to_plane(data: Dataset) -> tuple[Split, str]:
    """A user's 2-D data, thinned so that each class keeps its share, and a sentence on how it was scaled.

    Each axis fills the plane, since the two may have different units, as age and income do.
    """
    if data.spec.shape != (2,) or len(data.class_names) > MAX_CLASSES:
        raise UserError(
            f"The playground takes two coordinates and a label of at most {MAX_CLASSES} classes, but this file has "
            f"{math.prod(data.spec.shape)} and {len(data.class_names):,}. Give it the columns x, y and label."
        )
    kept = data.test.subset(data.test.labels.argsort(stable=True)).limited(MAX_POINTS)
    low, high = kept.stored.aminmax(dim=0)
    scaled = (kept.stored - (low + high) / 2) / (high - low).clamp(min=1e-30) * 1.7 * EXTENT
    scaling = (
        f"Each axis is scaled on its own to fill the plane: x runs from {low[0]:,.7g} to {high[0]:,.7g}, "
        f"and y from {low[1]:,.7g} to {high[1]:,.7g}. Distances are the plane's, not the file's."
    )
    return Split(scaled, kept.labels), scaling


def encoded(points: Split) -> str:
    """A byte for each coordinate and for the class."""
    cells = ((points.stored / EXTENT + 1) * 127.5).round().clamp(0, 255)
    return base64.urlsafe_b64encode(torch.cat([cells, points.labels[:, None]], dim=1).byte().numpy().tobytes()).decode()


def decoded(text: str) -> Split | None:
    """None if the text is not what `encoded` writes."""
    try:
        rows = torch.tensor(list(base64.b64decode(text, b"-_", validate=True)), dtype=torch.long)
    except (binascii.Error, ValueError):
        return None
    if len(rows) % 3 or len(rows) > 3 * MAX_POINTS or (rows[2::3] >= MAX_CLASSES).any():
        return None
    return Split((rows.view(len(rows) // 3, 3)[:, :2] / 127.5 - 1) * EXTENT, rows[2::3])


def learnable_classes(points: Split) -> Tensor:
    return (points.labels.bincount(minlength=1) >= FEWEST_IN_A_CLASS).nonzero().flatten()

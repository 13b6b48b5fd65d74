"""Choosing and ordering a report's images, the weakest first."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from geoviz.measures.damage import SEVERITIES
from geoviz.reports.per_image import ImageRow

Order = Literal["confidence", "attack", "damage", "certificate"]


def _margin(row: ImageRow) -> float:
    return -math.inf if row.margin is None else row.margin


def _damage_withstood(row: ImageRow) -> float | None:
    if row.broken_by is None:
        return None
    return min(row.broken_by.values(), default=SEVERITIES[-1] + 1) if row.is_right else 0


def _radius(row: ImageRow) -> float | None:
    if row.radius is None:
        return None
    return row.radius if row.smoothed_answer == row.label else 0


# None for an image on which it was not measured.
_STRENGTHS: dict[Order, Callable[[ImageRow], float | None]] = {
    "confidence": _margin,
    "attack": lambda row: row.smallest_attack.get("linf"),
    "damage": _damage_withstood,
    "certificate": _radius,
}


def weakest_first(
    rows: Sequence[ImageRow],
    order: Order = "confidence",
    label: int | None = None,
    answer: int | None = None,
    damage: str | None = None,
) -> list[ImageRow]:
    """With `damage`, only the images that this kind breaks, from the least severity that does."""
    strength = _STRENGTHS[order]
    chosen = [row for row in rows if label in (None, row.label) and answer in (None, row.answer)]
    chosen = [row for row in chosen if strength(row) is not None]
    chosen.sort(key=lambda row: (strength(row), _margin(row)))
    if damage is None:
        return chosen
    broken = [(row.broken_by[damage], row) for row in chosen if row.broken_by and damage in row.broken_by]
    return [row for _, row in sorted(broken, key=lambda each: each[0])]

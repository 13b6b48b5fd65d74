"""Intervals for a mean, and differences between two models that were measured on the same examples."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from geoviz.measures.measurement import Statistic
from geoviz.settings import Record


class PairedDifference(Record):
    is_share: bool
    mean: float
    over_seeds: float | None  # half widths of 95% intervals
    over_examples: float | None
    seeds: int


def half_width(values: Sequence[float] | NDArray[np.float64]) -> float | None:
    """Of Student's 95% interval for their mean."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)) if count > 1 else None


def paired_difference(pairs: Sequence[tuple[Statistic, Statistic]]) -> PairedDifference:
    """The first of each pair less the second. There is a pair for each seed."""
    gaps = [own.value - other.value for own, other in pairs]
    over_examples = None
    if pairs[0][0].hits and len({each.examples for pair in pairs for each in pair}) == 1:
        over_examples = half_width(np.mean([own.outcomes() - other.outcomes() for own, other in pairs], axis=0))
    return PairedDifference(
        is_share=pairs[0][0].is_share,
        mean=np.mean(gaps),
        over_seeds=half_width(gaps),
        over_examples=over_examples,
        seeds=len(gaps),
    )

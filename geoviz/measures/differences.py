"""Intervals for a mean, and differences between two models that were measured on the same examples."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtr, stdtrit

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


def share_difference_interval(gained: int, lost: int, examples: int) -> tuple[float, float]:
    """Tango's 95% score interval for (gained - lost) / examples. Unlike Student's, it holds where few differ."""
    from scipy.optimize import brentq

    def excess(difference: float, side: int) -> float:
        linear = (2 * examples - gained + lost) * difference - gained - lost
        discriminant = linear**2 + 8 * examples * lost * difference * (1 - difference)
        likeliest_lost = (math.sqrt(max(0, discriminant)) - linear) / (4 * examples)
        variance = examples * (2 * likeliest_lost + difference * (1 - difference))
        return side * (examples * difference - gained + lost) - float(ndtri(0.975)) * math.sqrt(max(0, variance))

    def end(side: int) -> float:
        observed = (gained - lost) / examples
        if observed == side:
            return observed
        # Where no example differs, the observed difference is a root too.
        return float(brentq(excess, observed + side * 1e-9, side, args=(side,)))

    return end(-1), end(1)


def sign_test(gained: int, lost: int) -> float:
    """The two-sided p-value. On hits and misses, this is McNemar's exact test."""
    return min(1.0, 2 * float(bdtr(min(gained, lost), gained + lost, 0.5))) if gained or lost else 1.0


def mean_test(gaps: NDArray[np.float64]) -> float:
    """The two-sided p-value of the paired t-test, or of the sign test if all the gaps are equal."""
    if np.ptp(gaps) < 1e-12:
        return sign_test(int((gaps > 0).sum()), int((gaps < 0).sum()))
    t = abs(gaps.mean()) / gaps.std(ddof=1) * math.sqrt(len(gaps))
    return 2 * float(stdtr(len(gaps) - 1, -t))


def holm_rejects(p_values: Sequence[float], alpha: float = 0.05) -> list[bool]:
    """Which differences are clear, with a chance of at most `alpha` that any of those is due to chance."""
    rejected = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > alpha / (len(p_values) - rank):
            break
        rejected[index] = True
    return rejected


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

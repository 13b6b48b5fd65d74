"""Whether the rows that score high on one measure also do on another."""

import math
from collections.abc import Sequence

from scipy.special import ndtri

from geoviz.settings import Record
from geoviz.sweeps.summary import Row

FEWEST_ROWS = 8


class Correlation(Record):
    measure: str
    against: str
    rho: float  # Spearman's
    low: float  # of its 95% interval
    high: float
    rows: int


def rank_correlation(rows: Sequence[Row], measure: str, against: str) -> Correlation | None:
    """Between the rows' means. None if they are too few, or if one measure is the same in all."""
    both = [row.estimates for row in rows if {measure, against} <= row.estimates.keys()]
    first, second = ([each[name].mean for each in both] for name in (measure, against))
    if len(both) < FEWEST_ROWS or len(set(first)) == 1 or len(set(second)) == 1:
        return None
    from scipy.stats import spearmanr  # slow to import, and few sweeps need it

    rho = float(spearmanr(first, second).statistic)
    low = high = rho
    if abs(rho) < 1:
        # Fisher's z, with the variance of Bonett and Wright (2000).
        width = ndtri(0.975) * math.sqrt((1 + rho**2 / 2) / (len(both) - 3))
        low, high = math.tanh(math.atanh(rho) - width), math.tanh(math.atanh(rho) + width)
    return Correlation(measure=measure, against=against, rho=rho, low=low, high=high, rows=len(both))


def correlations_with(rows: Sequence[Row], against: str) -> list[Correlation]:
    """Of every other measure, but for the points of a loss curve."""
    names = dict.fromkeys(
        name for row in rows for name, each in row.estimates.items() if each.is_share or not each.curve
    )
    found = (rank_correlation(rows, name, against) for name in names if name != against)
    return [each for each in found if each]

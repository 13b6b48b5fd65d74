import numpy as np
import pytest

from geoviz.sweeps.correlation import correlations_with, rank_correlation
from geoviz.sweeps.summary import Estimate, Row
from geoviz.views.sweep_tables import correlation_lines


def rows_with(**columns):
    about = {"half_width": None, "seeds": 1, "examples": 1, "is_share": False, "curve": "", "x": 0}
    estimates = [
        {name: Estimate(mean=value, **about) for name, value in zip(columns, values, strict=True)}
        for values in zip(*columns.values(), strict=True)
    ]
    return [Row(title="", place={}, estimates=each, published={}, diverged=0) for each in estimates]


def test_it_is_spearman_s_closed_form():
    ranks = np.array([2, 0, 1, 3, 5, 4, 8, 6, 7, 9])
    rows = rows_with(a=range(10), b=np.exp(ranks), falling=-np.arange(10), same=[1] * 10)
    moved, falling = correlations_with(rows, "a")
    assert moved.rho == pytest.approx(1 - 6 * ((ranks - np.arange(10)) ** 2).sum() / (10 * 99))
    assert falling.rho == pytest.approx(-1) and falling.low <= falling.rho <= falling.high
    assert "needs 8 rows" in correlation_lines(rows[:7], "a")[0] and "No measure" in correlation_lines(rows, "c")[0]


def test_the_interval_covers_the_true_correlation():
    truth = 6 / np.pi * np.arcsin(0.7 / 2)
    samples = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], (400, 24))
    found = [rank_correlation(rows_with(a=each[:, 0], b=each[:, 1]), "a", "b") for each in samples]
    assert 0.92 < np.mean([each.low < truth < each.high for each in found]) < 0.99

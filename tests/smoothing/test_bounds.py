import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, norm

from geoviz.smoothing import bounds
from geoviz.smoothing.protocols import FullSample, StopWhenDecided
from geoviz.smoothing.settings import CertifySettings, round_down


def test_clopper_pearson_bounds_and_radii(oracle):
    given, expected = oracle("clopper_pearson_radius")
    for case, truth in zip(given["cases"], expected["cases"], strict=True):
        share = bounds.lower_bound(case["k"], case["n"], case["alpha"])
        assert share == pytest.approx(truth["p_lower"], abs=1e-9)
        assert bounds.radius_for(share, case["sigma"]) == pytest.approx(truth["radius"] or bounds.NO_RADIUS, abs=1e-8)


def test_the_largest_radius_of_each_n(oracle):
    given, expected = oracle("certified_radius_cap")
    assert [bounds.largest_radius(1, n, given["alpha"]) for n in given["n"]] == pytest.approx(
        expected["radius_over_sigma"]
    )


@given(st.integers(0, 300), st.integers(1, 300))
def test_the_rank_test_is_scipy_s(a, b):
    top, second = max(a, b), min(a, b)
    assert bounds.rank_test(np.array(top), np.array(second)) == pytest.approx(binomtest(top, a + b).pvalue)


@given(st.floats(0, 1e4))
def test_shown_radii_round_down(radius):
    assert 0.99 * radius <= round_down(radius) <= radius


@given(st.integers(20, 200_000), st.sampled_from([0.1, 0.001, 1e-6]), st.lists(st.floats(0, 4), min_size=1, max_size=4))
def test_each_radius_s_looks_spend_at_most_alpha(n, alpha, radii):
    rule = StopWhenDecided(CertifySettings(sigma=1, n=n, alpha=alpha, radii=radii))
    spent = sum(
        binom.cdf(allowed, draws, norm.sf(rule.radii)) for draws, allowed in zip(rule.looks, rule.allowed, strict=True)
    )
    assert (spent <= alpha * (1 + 1e-9)).all() and rule.looks == sorted(set(rule.looks)) and rule.looks[-1] == n


@given(st.integers(11, 10**7))
def test_a_live_run_s_looks_share_one_alpha(n):
    settings = CertifySettings(sigma=1, n=n, live=True)
    rule = FullSample(settings)
    assert rule.early_alpha * (len(rule.looks) - 1) + settings.last_alpha <= settings.alpha * (1 + 1e-12)


def test_stopping_keeps_the_fixed_test_s_nine_wrong_votes_at_three_and_a_half_sigma():
    assert StopWhenDecided(CertifySettings(sigma=1, radii=[3.5])).allowed[-1][-1] == 9

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from geoviz.measures.differences import holm_rejects, mean_test, share_difference_interval, sign_test


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 400))
def test_the_interval_holds_the_difference_and_mirrors_when_the_models_are_swapped(gained, lost, same):
    examples = max(1, gained + lost + same)
    low, high = share_difference_interval(gained, lost, examples)
    assert -1 <= low <= (gained - lost) / examples <= high <= 1 and low < high
    assert share_difference_interval(lost, gained, examples) == pytest.approx((-high, -low), abs=1e-6)
    assert (low > 0 or high < 0) == ((gained - lost) ** 2 > stats.chi2.ppf(0.95, 1) * (gained + lost))


def test_where_no_example_differs_the_interval_is_wilson_s_for_a_count_of_zero():
    high = stats.binomtest(0, 30).proportion_ci(method="wilson").high
    assert share_difference_interval(0, 0, 30) == pytest.approx((-high, high))


@pytest.mark.parametrize(("gain", "loss"), [(0.03, 0.0), (0.1, 0.1), (0.5, 0.05)])
def test_the_interval_covers_the_truth_on_thirty_examples(gain, loss):
    covered = 0
    for gained in range(31):
        for lost in range(31 - gained):
            chance = stats.multinomial.pmf([gained, lost, 30 - gained - lost], 30, [gain, loss, 1 - gain - loss])
            if chance > 1e-6:
                low, high = share_difference_interval(gained, lost, 30)
                covered += chance * (low <= gain - loss <= high)
    assert covered > 0.93


def test_the_tests_are_scipy_s():
    gaps = np.random.default_rng(0).normal(0.3, 1, 25)
    assert mean_test(gaps) == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    assert sign_test(3, 12) == pytest.approx(stats.binomtest(3, 15).pvalue)
    assert mean_test(np.zeros(9)) == sign_test(0, 0) == mean_test(np.ones(1)) == 1


def test_holm_stops_at_the_first_p_value_that_is_too_large():
    assert holm_rejects([0.04, 0.01, 0.03, 0.015]) == [False, True, False, True]

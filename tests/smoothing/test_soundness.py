"""On a half-space the true radius is the distance to the boundary, so a false certificate can be seen."""

import numpy as np
import pytest
import torch
from scipy.stats import binom

import geoviz
from geoviz.smoothing import bounds, certification, noise
from geoviz.smoothing.protocols import FullSample
from tests.helpers import half_space

ALPHA, TRIALS, DISTANCE = 0.05, 600, 0.4999
MOST_FALSE = binom.ppf(0.999, TRIALS, ALPHA)


def false_certificates(monkeypatch, **settings):
    monkeypatch.setattr(noise, "_LARGEST_GROUP", 1)  # Independent trials, so that their count is binomial.
    points, labels = torch.full((TRIALS, 1), DISTANCE), torch.ones(TRIALS)
    result = geoviz.certify(half_space([1.0]), points, labels, 1.0, n=1500, alpha=ALPHA, **settings)
    return int(((result.radii > DISTANCE) | (result.predictions == 0)).sum())


@pytest.fixture(autouse=True)
def on_one_thread():
    """Thousands of tiny batches spend longer changing threads than computing."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("settings", [{}, {"live": True}, {"radii": [0, 0.25, 0.5, 1]}])
def test_false_certificates_stay_within_alpha(monkeypatch, settings):
    assert 0 < false_certificates(monkeypatch, **settings) <= MOST_FALSE


def test_the_same_check_catches_naive_stopping(monkeypatch):
    class WatchTheOrdinaryBound(FullSample):
        def __init__(self, settings):
            super().__init__(settings)
            self.looks, self.early_alpha = [20, 50, 100, 200, 400, 800, 1500], settings.alpha

    monkeypatch.setattr(certification, "rule_for", WatchTheOrdinaryBound)
    assert false_certificates(monkeypatch) > MOST_FALSE


def test_certified_accuracy_in_the_gaussian_model(oracle, monkeypatch):
    given, expected = oracle("certified_accuracy_gaussian_model")
    points = given["margin"] + torch.special.ndtri((torch.arange(1000) + 0.5) / 1000)[:, None]
    result = geoviz.certify(half_space([1.0]), points, torch.ones(1000), 1.0, n=given["n"])
    assert [result.accuracy_at(radius) for radius in given["radii"]] == pytest.approx(expected["finite_n"], abs=0.025)


@pytest.mark.parametrize("sigma", [0.5, 1.0])
def test_the_radius_approaches_the_distance_from_below(oracle, sigma):
    given, expected = oracle("smoothed_linear_radius")
    result = geoviz.certify(half_space(given["w"], given["b"]), torch.tensor([given["x"]]), [1], sigma)
    assert expected["radius"] - 0.03 < result.radii[0] < expected["radius"]


def test_fixed_n_is_one_clopper_pearson_look():
    result = geoviz.certify(half_space([1.0]), torch.linspace(-2, 2, 9)[:, None], torch.ones(9), 1.0, n=777, alpha=0.01)
    truth = bounds.radius_for(bounds.lower_bound(result.tally.votes, 777, 0.01), 1.0)
    np.testing.assert_array_equal(result.radii, truth.clip(min=0))
    assert result.samples_used.tolist() == [877] * 9
    assert result.predictions.tolist() == [0] * 4 + [-1] + [1] * 4

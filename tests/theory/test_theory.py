import numpy as np
import pytest
from scipy.stats import norm

import geoviz
from geoviz.theory.expectation import class_mean, expected_error
from geoviz.theory.gaussian_model import ERROR_KINDS, break_even_t, classifier_error, effective_samples
from geoviz.theory.settings import TheorySettings
from geoviz.theory.simulation import fitted_directions

NAMES = {"standard": "standard", "l2": "l2_robust", "linf": "linf_robust", "smoothed": "noisy_base"}


@pytest.mark.parametrize("kind", ERROR_KINDS)
def test_a_classifier_s_errors(oracle, kind):
    given, expected = oracle("gaussian_model_errors")
    theta, mu = np.array(given["theta"]), np.array(given["mu"])
    error = classifier_error(kind, theta, mu, given["sigma"], given["eps"], given["sigma_smooth"])
    assert error == pytest.approx(expected[NAMES[kind]], abs=1e-9)


def test_expected_errors_with_augmentation(oracle):
    given, expected = oracle("augmentation_expected_error")
    settings = TheorySettings(dim=given["d"], **{k: given[k] for k in ("mu_norm", "sigma", "eps", "sigma_smooth")})
    for case, truth in zip(given["cases"], expected["cases"], strict=True):
        samples = effective_samples(given["n0"], case["m"], (1 - case["r"]) / 2)
        assert samples == pytest.approx(truth["n_eff"])
        for kind in ("standard", "l2", "smoothed"):
            assert expected_error(kind, samples, settings) == pytest.approx(truth[NAMES[kind]], abs=1e-6)


@pytest.mark.parametrize("source", ["independent", "training-set"])
@pytest.mark.parametrize("against", ["t", "eps", "n0", "ratio", "sigma", "sigma_smooth", "dim"])
def test_monte_carlo_points_lie_on_the_curves(against, source):
    result = geoviz.gaussian_errors(against=against, source=source, n0=5, trials=2000)
    for curve in result.curves:
        closed = np.interp(result.simulated_x, result.x, curve.closed_form)
        assert (np.abs(closed - curve.simulated) < 4 * np.array(curve.standard_error) + 5e-4).all()


@pytest.mark.parametrize("source", ["independent", "training-set"])
def test_drawing_sums_is_drawing_every_sample(source):
    settings = TheorySettings(dim=5, n0=4, ratio=2, t=0.3, source=source, trials=20_000)
    mu, draw = class_mean(settings), np.random.default_rng(1).standard_normal
    negative, positive = -mu + draw((20_000, 2, 5)), mu + draw((20_000, 2, 5))
    moved = 2 * ((0.7 * positive + 0.3 * negative) - (0.7 * negative + 0.3 * positive)).sum(1)
    extra = (0.4 * mu + draw((20_000, 8, 5))).sum(1) if source == "independent" else moved
    truth, fits = (positive - negative).sum(1) + extra, fitted_directions(settings)
    np.testing.assert_allclose([fits.mean(0), fits.std(0)], [truth.mean(0), truth.std(0)], atol=0.15)


def test_where_augmentation_breaks_even():
    assert break_even_t(1) == pytest.approx(0.2929, abs=1e-4)
    assert effective_samples(6, 3, break_even_t(3)) == pytest.approx(6)
    assert effective_samples(6, 3, 0.2, independent=False) == pytest.approx(6)


def test_tails_stay_accurate():
    settings = TheorySettings(mu_norm=10, sigma=0.8, dim=2)
    assert expected_error("standard", 1e9, settings) == pytest.approx(norm.sf(12.5), rel=1e-4, abs=0)

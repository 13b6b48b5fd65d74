import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import geoviz
from geoviz.theory import transport
from geoviz.theory.benefit import augmentation_benefit
from geoviz.theory.expectation import class_mean, expected_error
from geoviz.theory.gaussian_model import classifier_error
from geoviz.theory.regularization import regularized_solution, regularizer_path
from geoviz.theory.settings import TheorySettings
from geoviz.theory.worst_case import worst_case, worst_gaussian
from tests.cli.test_cli import run


@pytest.mark.parametrize("name", ["gaussian_w2_1d", "gaussian_w2_noncommuting"])
def test_transport_between_gaussians(oracle, name):
    given_, expected = oracle(name)
    ends = [np.array(given_[key]) for key in ("mean0", "cov0", "mean1", "cov1")]
    mean, covariance = transport.geodesic_point(*ends, given_["t"])
    own = {"w2_squared": transport.squared_w2(*ends), "map_matrix": transport.map_matrix(ends[1], ends[3])}
    for key, value in (own | {"mean_t": mean, "cov_t": covariance}).items():
        np.testing.assert_allclose(value, expected[key], atol=1e-8)


@given(st.floats(0, 8), st.floats(0.1, 2), st.integers(-90, 90), st.integers(0, 20))
def test_the_geodesic_has_constant_speed(distance, width, angle, step):
    r = transport.gaussian_transport(distance=distance, width0=width, angle1=angle)
    so_far = transport.squared_w2(*map(np.array, (r.means[0], r.covariances[0], r.means[step], r.covariances[step])))
    assert so_far == pytest.approx((r.t[step] * r.w2) ** 2, abs=1e-7)


@pytest.mark.parametrize("case", [1, 2, 3])
def test_the_worst_gaussian(oracle, case):
    given_, expected = oracle(f"worst_case_gaussian_{case}")
    worst = worst_gaussian(**given_)
    assert [worst.error, worst.mean, worst.sd] == pytest.approx(list(expected.values()), abs=1e-8)


def test_the_worst_case_s_simulation_and_its_limit():
    r = worst_case(mu_norm=1.5, trials=20_000)
    assert (np.abs(np.array(r.errors[::6]) - r.simulated) < 4 * np.array(r.standard_error)).all()
    assert r.errors[-1] == 0.5 and (np.array(r.errors) >= np.array(r.shift_only_errors) - 1e-12).all()


def test_the_regularised_solution(oracle):
    given_, expected = oracle("regularised_linear_solution")
    np.testing.assert_allclose(
        regularized_solution(np.array(given_["mu"]), given_["l1"], given_["l2"]), expected["theta"]
    )
    r = regularizer_path(lambda1=0.3, lambda2=2)
    variation = np.abs(np.diff(r.loss)).sum() / r.norm
    best = optimize.minimize_scalar(lambda theta: -2 * theta + 0.15 * (variation * theta) ** 2 + theta**2).x
    assert r.norm == pytest.approx(best) and r.simulated == pytest.approx(r.loss[::4], abs=4 * max(r.standard_error))


def test_the_map_s_sign_changes_at_the_boundary_and_simulation_agrees():
    r = augmentation_benefit(trials=3000)
    helps = np.array(r.t) < np.array(r.break_even_t)[:, None]
    clear = np.abs(np.array(r.t) - np.array(r.break_even_t)[:, None]) > 1e-9
    assert ((np.array(r.maps["independent"].factor) < 1) == helps)[1:][clear[1:]].all()
    for point in r.maps["independent"].simulated:
        exact = geoviz.gaussian_errors(error="standard", t=point.t, ratio=point.ratio, against="eps", trials=2)
        change = exact.curves[1].closed_form[0] - r.plain_error
        assert point.change == pytest.approx(change, abs=4 * point.standard_error)
    assert np.allclose(r.maps["training-set"].factor, 1) and {s.change for s in r.maps["training-set"].simulated} == {0}


def test_an_error_that_comes_from_rare_training_sets_is_right():
    """In two dimensions θ̂ has a density that SciPy can integrate in polar form."""

    def integrand(length, angle):
        density = stats.norm.pdf(length * np.cos(angle) - 15) * stats.norm.pdf(length * np.sin(angle))
        return 2 * length * density * stats.norm.sf(15 * np.cos(angle))

    angles, lengths = np.linspace(0, np.pi, 801), np.linspace(0, 30, 801)
    truth = integrate.simpson(integrate.simpson(integrand(lengths, angles[:, None]), x=lengths), x=angles)
    assert truth < 1e-30
    assert expected_error("standard", 1, TheorySettings(mu_norm=7.5, sigma=0.5, dim=2)) == pytest.approx(truth, 0.05, 0)


@pytest.mark.parametrize("dim", [2, 20, 300])
def test_the_linf_error_is_the_mean_over_draws(dim):
    settings = TheorySettings(dim=dim, eps=1 / np.sqrt(dim))
    mu = class_mean(settings)
    errors = classifier_error("linf", mu + np.random.default_rng(3).normal(0, 0.5, (20_000, dim)), mu, *settings.noise)
    assert expected_error("linf", 4, settings) == pytest.approx(errors.mean(), abs=2e-3)


@pytest.mark.parametrize(
    ("words", "key"),
    [("transport", "w2"), ("benefit --dim 5", "maps"), ("worst-case --eps 3", "worst"), ("regularizer", "norm")],
)
def test_each_topic_has_a_command(words, key):
    assert key in json.loads(run(f"theory {words} --json").stdout) and run(f"theory {words}").exit_code == 0
    assert "after the topic" in run(f"theory --seed 1 {words}").stderr

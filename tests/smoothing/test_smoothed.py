import copy
import random

import numpy as np
import pytest
import torch
from scipy import stats

import geoviz
from geoviz.errors import UserError
from geoviz.smoothing.noise import SecretNoise
from tests.helpers import Function, half_space, small

CPU = torch.device("cpu")


def points_at(*distances):
    return torch.tensor([[distance, 0.0] for distance in distances])


def test_it_gives_the_class_and_the_last_step_below_the_distance_or_abstains():
    smoothed = geoviz.Smoothed(half_space([1, 0]), sigma=0.5, n=20_000, alpha=1e-6)
    predictions, radii = smoothed(points_at(0.0, 0.13, -0.63, 9.0))
    assert predictions.tolist() == [smoothed.ABSTAIN, 1, 0, 1]
    assert radii.tolist() == [0, 0, 0.5, 1.5]


def test_it_stops_once_the_radius_is_decided():
    smoothed = geoviz.Smoothed(half_space([1, 0]), sigma=0.5, n=100_000, radii=[0.5])
    certificate = smoothed.certificate(points_at(9.0, -9.0))
    assert certificate.radii.tolist() == [0.5, 0.5] and certificate.samples_used.max() < 200


def test_false_certificates_are_no_commoner_than_alpha():
    """Each point lies a hair inside a radius, where the sequential tests are likeliest to err."""
    smoothed = geoviz.Smoothed(half_space([1, 0]), sigma=1, n=300, alpha=0.1, radii=[0.5, 1])
    points = points_at(0.499, -0.999, 0.999, -0.499)  # Four points make four groups, each with noise of its own.
    false = sum(int((smoothed(points).radii > points[:, 0].abs()).sum()) for _ in range(40))
    assert false <= stats.binom.ppf(1 - 1e-6, 160, 0.1)


def test_no_seed_repeats_a_call_and_no_generator_moves():
    smoothed = geoviz.Smoothed(half_space([1, 0]), sigma=1)
    votes = set()
    for each in (smoothed, smoothed, copy.deepcopy(smoothed)):
        torch.manual_seed(0)
        np.random.seed(0)
        random.seed(0)
        before = torch.get_rng_state()
        votes.add(tuple(each.certificate(points_at(0.55, 1.1, 0.6, 1.15)).tally.votes))
        assert torch.equal(torch.get_rng_state(), before)
    assert len(votes) == 3


def test_secret_noise_is_gaussian_and_no_draw_repeats_another():
    noise = SecretNoise((50,), 0.5, 0, 2, CPU)
    draws = torch.cat([noise(group, -100, 300) for group in range(2)])
    assert stats.kstest(draws.flatten() / 0.5, "norm").pvalue > 1e-6
    assert len(draws.unique(dim=0)) == 800
    assert torch.equal(noise(1, 10, 90), draws[510:590])  # A recount sees the same draws.
    assert not torch.equal(SecretNoise((50,), 0.5, 0, 2, CPU)(0, -100, 300), draws[:400])


def test_a_stored_model_brings_its_sigma_and_agrees_with_certify(sample):
    test = sample.test.limited(10)
    smoothed = geoviz.Smoothed("mnist-gaussian")
    with torch.inference_mode():
        predictions, radii = smoothed(test.stored)
    full = geoviz.certify(smoothed.model, test.inputs(), test.labels, sigma=0.5, n=1000)
    clear = full.radii > 0.3
    assert smoothed.sigma == 0.5 and clear.sum() >= 7
    assert torch.equal(predictions[clear], full.predictions[clear])
    assert (radii - full.radii).abs().max() < 0.6


def test_a_hardened_module_brings_its_sigma(lenet, sample):
    hardened = geoviz.harden(lenet, small(sample, 200, 20), sigma=0.3, minutes=0.01, limit=4)
    smoothed = geoviz.Smoothed(hardened, radii=[0])
    test = sample.test.limited(10)
    assert smoothed.sigma == 0.3 and (smoothed(test.inputs()).predictions == test.labels).sum() >= 7


def test_it_follows_new_weights_and_leaves_the_mode_alone():
    model = torch.nn.Sequential(torch.nn.Dropout(0.9), half_space([1, 0])).train()
    smoothed = geoviz.Smoothed(model, sigma=0.1)
    assert smoothed(points_at(1.0)).predictions.tolist() == [1]
    model[1].load_state_dict(half_space([-1, 0]).state_dict())
    assert smoothed.double()(points_at(1.0)).predictions.tolist() == [0]
    assert model[0].training and smoothed(torch.zeros(0, 2)).radii.shape == (0,)


def test_a_models_own_draws_differ_from_call_to_call():
    model = Function(lambda x, layer: layer(x + torch.randn_like(x)), half_space([1, 0]))
    smoothed = geoviz.Smoothed(model, sigma=1e-6, n=60, n0=10)
    with pytest.warns(match="one input at a time"):
        votes = {tuple(smoothed.certificate(points_at(0.0, 0.1, 0.2, 0.3)).tally.votes) for _ in range(3)}
    assert len(votes) > 1


def test_mistakes_are_named(sample):
    with pytest.raises(UserError, match="Give the sigma"):
        geoviz.Smoothed("mnist-erm")
    with pytest.raises(UserError, match="n of at least 5,114"):
        geoviz.Smoothed(half_space([1, 0]), sigma=0.25, radii=[0.75])
    smoothed = geoviz.Smoothed("mnist-gaussian", n=50)
    with pytest.raises(UserError, match="NCHW"):
        smoothed(sample.test.inputs()[0])
    with pytest.warns(match="raw pixels"):
        smoothed((sample.test.inputs()[:1] - 0.13) / 0.31)

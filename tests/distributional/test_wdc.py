import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.stats import norm

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.distributional.bures import bures_squared, centred, feature_margin
from geoviz.distributional.critic import Critic, diffused, generator_estimate
from geoviz.distributional.head import class_targets
from geoviz.distributional.settings import WdcSettings
from geoviz.errors import UserError
from geoviz.lessons import distributional
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.theory.transport import _power
from tests.helpers import assert_close, small, tensor
from tests.training.test_trainer import prepared, trained


def test_the_distance_and_its_gradient(oracle):
    given_, expected = oracle("bures_low_rank")
    x = tensor(given_["x"]).requires_grad_()
    squared = bures_squared(x[None], tensor([given_["M"]]))[0, 0]
    assert_close(squared.detach(), expected["bures_squared"], 1e-7)
    assert_close(torch.autograd.grad(squared, x)[0], expected["gradient"], 1e-7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["bures_equal_singular", "bures_orthogonal", "bures_constant_features"])
def test_singular_covariances_have_finite_gradients(oracle, name, dtype):
    given_, expected = oracle(name)
    x = tensor(given_["x"]).to(dtype).requires_grad_()
    squared = bures_squared(x[None], tensor([given_["M"]]).to(dtype))[0, 0]
    assert_close(squared.detach(), expected["bures_squared"], 1e-5)
    assert torch.autograd.grad(squared, x)[0].abs().max() < 10


def test_the_nearest_class_and_its_margin(oracle):
    given_, expected = oracle("bures_classifier")
    squared = bures_squared(tensor([given_["x"]]), tensor(given_["targets"]))
    assert_close(squared[0].sqrt(), expected["distances"], 1e-7)
    assert_close(feature_margin(squared)[0], expected["feature_radius"], 1e-7)


@pytest.mark.parametrize(("rows", "rank"), [(64, 32), (64, 3), (16, 32)])
def test_float32_is_within_1e_4_of_a_float64_svd_at_the_paper_s_sizes(rows, rank):
    targets = class_targets(10, rank, 128)
    clouds = (torch.randn(10, rows, rank) @ targets + 0.05 * torch.randn(10, rows, 128)).requires_grad_()
    spread, exact = centred(clouds.double()), targets.double()
    nuclear = torch.linalg.svdvals(spread[:, None] @ exact.mT).sum(2)
    truth = spread.square().sum((1, 2))[:, None] + exact.square().sum((1, 2)) - 2 * nuclear
    own = bures_squared(clouds, targets)
    torch.testing.assert_close(own.double(), truth, rtol=1e-4, atol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), clouds)[0] for each in (own, truth)), atol=1e-4, rtol=0
    )


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_full_rank_distances_are_scipy_s(seed, size):
    x, m = np.random.default_rng(seed).standard_normal((2, 9, size))
    own, target = np.cov(x.T), m.T @ m
    truth = np.trace(own + target - 2 * sqrtm(sqrtm(own) @ target @ sqrtm(own))).real
    assert bures_squared(torch.tensor(x[None]), torch.tensor(m[None])).item() == pytest.approx(truth, abs=1e-6)


def test_a_nan_feature_gives_nan_distances_for_its_own_input_only():
    clouds = torch.randn(2, 9, 8)
    clouds[0, 0, 0] = math.nan
    assert bures_squared(clouds, class_targets(2, 3, 8)).isnan().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("size", [32, 16])
def test_targets_have_the_rank_as_their_trace_and_are_orthogonal_where_they_fit(size):
    targets = class_targets(10, 3, size)
    assert_close(targets.square().sum((1, 2)), [3.0] * 10, 1e-4)
    assert bool((targets[0] @ targets[1:].flatten(0, 1).T).abs().max() < 1e-5) == (size == 32)


def test_the_generator_by_mehler_s_formula(oracle):
    given_, expected = oracle("ou_generator_quadratic")
    a, b, y, m = (tensor(given_[key]) for key in "AbyM")

    def g(points):
        return (points @ a * points).sum(-1) / 2 + points @ b

    assert_close(generator_estimate(g, y[None], m, tensor([given_["z"]]))[0], expected["antithetic_for_z"], 1e-7)
    # For a quadratic g, these two draws have the moments that matter.
    nodes = math.sqrt(2) * torch.eye(2, dtype=torch.float64)
    assert_close(generator_estimate(g, y.expand(2, 2), m, nodes).mean(), expected["expected_quotient"], 1e-7)


@pytest.mark.parametrize("name", ["critic_at_target", "critic_diagonal", "critic_singular_target"])
def test_a_trained_critic_finds_the_gap(oracle, name):
    given_, expected = oracle(name)
    root, target = (torch.tensor(_power(np.array(given_[key]), 0.5)).float() for key in ("cov", "target_cov"))
    critic, generator = Critic(2, 1), torch.Generator().manual_seed(0)
    optimizer = torch.optim.Adam(critic.parameters(), 0.01)

    def gap(count):
        rows = torch.randn(1, count, 2) @ root + torch.tensor(given_["mean"])
        return critic.gap(rows, torch.tensor([0]), target[None], generator)

    for step in range(250):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / 250)
        optimizer.zero_grad()
        (-gap(512)).backward()
        optimizer.step()
    assert gap(40_000).item() == pytest.approx(expected["J"], abs=0.05 + 0.12 * expected["J"])


def test_the_flow_keeps_its_gaussian_and_carries_any_cloud_to_it():
    target = torch.tensor([[1.0, 1.0], [0.0, 2.0]])
    moved = diffused(torch.randn(40_000, 2) @ target, target, torch.randn(40_000, 2), 0.4)
    assert_close(moved.T.cov(), (target.T @ target).tolist(), 0.12)
    distances = distributional.diffusion(torch.rand(30, 2) + 3, target)[1]
    assert distances == sorted(distances, reverse=True) and distances[-1] < 0.3


def test_no_change_that_is_found_beats_the_guaranteed_margin(sample):
    model = geoviz.load_model("mnist-wdc")
    clouds = distributional.feature_clouds(model, sample.test.limited(40).inputs())
    guaranteed, found = distributional.margins(clouds, model.head.targets)
    assert (found >= guaranteed).all() and (found < 2.5 * guaranteed + 0.05).all()


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_head_fits_every_network_with_a_feature_map(arch):
    shape = (64, 3) if ARCHITECTURES[arch].takes == "cloud" else (1, 28, 28)
    card = ModelCard(arch=arch, spec=InputSpec.of_shape(shape), class_names=tuple("abc"), data="", wdc=WdcSettings())
    if arch.startswith("mlp"):
        with pytest.raises(UserError, match="has none"):
            Classifier(card)
        return
    model, x = Classifier(card).eval(), torch.rand(2, *shape)
    clouds = distributional.feature_clouds(model, x)
    distances = clouds.mean(1).square().sum(1, True) + bures_squared(clouds, model.head.targets)
    torch.testing.assert_close(model(x), -distances / 0.25)
    torch.testing.assert_close(Classifier.restored(*model.saved())(x), model(x))


def test_each_term_can_be_switched_off(sample, store):
    def loss(**weights):
        settings = {"bures_weight": 0, "ce_weight": 0, "diffusion_weight": 0} | weights
        trainer = prepared(small(sample, 64), store, head="wdc", epochs=1, validation=0, **settings)
        trained(trainer)
        return trainer.history.epochs[0]

    bures, gap = loss(bures_weight=2), loss(diffusion_weight=3)
    assert loss().loss == 0 and list(bures.terms) == ["Bures distance"]
    assert bures.loss == pytest.approx(2 * bures.terms["Bures distance"])
    assert gap.loss == pytest.approx(3 * max(0, gap.terms["Diffusion gap"]))
    assert loss(ce_weight=1).loss == pytest.approx(math.log(10), abs=0.2)


def test_lenet5_learns_with_the_head(sample, store):
    trainer = prepared(small(sample, 2000), store, head="wdc", epochs=4, batch_size=32, lr=0.01)
    assert trained(trainer) == "" and trainer.history.clean_accuracy > 0.75


def test_a_wdc_model_is_attacked_certified_and_measured_like_any_other(sample):
    model, test = geoviz.load_model("mnist-wdc"), sample.test.limited(6)
    images = test.inputs()
    attacked = geoviz.attack(model, images, test.labels, eps=4.0, steps=15)
    assert attacked.clean_accuracy == 1 and attacked.robust_accuracy < 0.5
    certificate = geoviz.certify(model, images[:1], test.labels[:1], sigma=0.15, n=300)
    votes = (model(images[:1] + 0.15 * torch.randn(300, 1, 28, 28)).argmax(1) == certificate.tally.chosen[0]).sum()
    assert abs(int(votes) - certificate.tally.votes[0]) < 45
    assert certificate.radii[0] <= 0.15 * norm.ppf(0.001 ** (1 / 300)) + 1e-9
    ends = (sample.test.of_class(label, 8) for label in (3, 8))
    assert 0.2 < geoviz.performance_geodesic(model, *ends, (3, 8)).worst_t < 0.8

"""Default, huge and mistaken sizes of an attack, and models with noise of their own."""

import math
import random
import warnings

import pytest
import torch
from torch import nn

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.smoothing.settings import CertifySettings
from tests.helpers import Function, half_space


@pytest.mark.parametrize("attack", ["fgsm", "pgd", "auto"])
def test_a_noisy_model_s_robust_accuracy_is_what_its_examples_leave(attack):
    """Under noise of σ = 1, a point at distance d from the boundary is right with chance Φ(d)."""
    model = nn.Sequential(Function(lambda x: x + torch.randn_like(x)), half_space([1.0, 0.0]))
    points = torch.stack([torch.linspace(0.5, 3, 60), torch.zeros(60)], 1)
    state = torch.get_rng_state()
    result = geoviz.attack(model, points, torch.ones(60), attack=attack, eps=1.0, steps=10)
    assert torch.equal(state, torch.get_rng_state())
    for reported, distances in (
        (result.clean_accuracy, points[:, 0]),
        (result.robust_accuracy, result.adversarial[:, 0]),
        (result.robust_accuracy, points[:, 0] - 1),
    ):
        assert reported == pytest.approx(float(torch.special.ndtr(distances).mean()), abs=0.012)
    torch.rand(1)
    again = geoviz.attack(model, points, torch.ones(60), attack=attack, eps=1.0, steps=10)
    assert torch.equal(again.adversarial, result.adversarial) and again.robust_accuracy == result.robust_accuracy


def test_gradients_are_averaged_over_a_model_s_draws():
    """Each draw's gradient points mostly sideways, where a step of this size gains next to nothing."""

    def forward(x):
        return x[:, 0] + 0.5 * (x[:, 1:] @ torch.tensor([random.gauss(0, 1) for _ in range(20)]))

    points = torch.zeros(10, 21).index_fill(1, torch.tensor([0]), 0.7)
    result = geoviz.attack(Function(forward), points, torch.ones(10), attack="fgsm", eps=1.0)
    assert result.adversarial[:, 0].max() < 0 and result.robust_accuracy < 0.5


def test_noise_that_only_the_attack_brings_out_is_averaged_too():
    def forward(x):
        return x[:, 0] + torch.randn(len(x)) if x.min() < 1.5 else x[:, 0]

    result = geoviz.attack(Function(forward), torch.full((20, 1), 2.0), torch.ones(20), eps=1.0, steps=5)
    assert result.clean_accuracy == 1 and result.robust_accuracy == pytest.approx(0.8413, abs=0.02)


@pytest.mark.filterwarnings("ignore:In pixel units")
@pytest.mark.parametrize("eps", [1e10, 1e30, 1e300, math.inf])
@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("shape", [(16,), (1, 4, 4)])
@pytest.mark.parametrize("attack", ["fgsm", "pgd"])
def test_nothing_withstands_a_huge_eps(attack, shape, norm, eps):
    model = nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 3), nn.BatchNorm1d(3, momentum=1))
    points = torch.rand(20, *shape)
    model(points)
    labels = model.eval()(points).argmax(1)
    result = geoviz.attack(model, points, labels, attack=attack, norm=norm, eps=eps, steps=5)
    assert (result.clean_accuracy, result.robust_accuracy) == (1, 0) and math.isfinite(result.summary()["eps"])
    assert result.adversarial.isfinite().all() and (model(result.adversarial).argmax(1) != labels).all()


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize(("eps", "robust"), [(9e8, 1), (1.1e9, 0), (1e30, 0)])
def test_a_far_boundary_is_reached_only_by_an_eps_that_is_as_large(norm, eps, robust):
    result = geoviz.attack(half_space([1.0], 1e9), torch.randn(4, 1), torch.ones(4), norm=norm, eps=eps, steps=5)
    assert result.robust_accuracy == robust


@pytest.mark.parametrize(
    ("channels", "norm", "eps"), [(1, "l2", 2.0), (1, "linf", 0.1), (3, "l2", 0.5), (3, "linf", 8 / 255)]
)
def test_the_default_eps_follows_the_images(channels, norm, eps):
    images = torch.full((2, channels, 8, 8), 0.5)
    result = geoviz.attack(half_space(torch.ones(channels * 64)), images, [1, 1], attack="fgsm", norm=norm)
    change = (result.adversarial - images)[0].norm(2 if norm == "l2" else math.inf)
    assert result.settings.eps == result.summary()["eps"] == eps == pytest.approx(float(change), rel=1e-4)


@pytest.mark.parametrize(
    "work",
    [
        lambda model, x, size: geoviz.certify(model, x, [0, 1], size, n=20),
        lambda model, x, size: geoviz.predict(model, x, size, n=20),
        lambda model, x, size: geoviz.attack(model, x, [0, 1], norm="linf", eps=size, steps=1),
        lambda model, x, size: geoviz.GeodesicAugmenter(x, torch.tensor([0, 1]), sigma=size),
    ],
)
def test_a_size_meant_for_bytes_gets_one_note(work):
    model, images = half_space(torch.ones(4)), torch.rand(2, 1, 2, 2)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        work(model, images, 0.5)
        work(model, images.flatten(1), 128)  # These have no bounds.
        assert not notes
        work(model, images, 128)
    assert len(notes) == 1 and "Did you mean 128/255, which is 0.502?" in str(notes[0].message)


@pytest.mark.filterwarnings("error")
def test_images_that_run_to_255_need_no_note():
    geoviz.certify(half_space(torch.ones(4)), 255 * torch.rand(2, 1, 2, 2), [0, 1], 128, n=20)
    assert CertifySettings(sigma=1).units_note(InputSpec.of_shape((1, 2, 2))) == ""

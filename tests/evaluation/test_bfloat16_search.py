"""Attacks search in bfloat16 where the hardware is fast at it. Here it is emulated, on a network called large."""

import pytest
import torch
from torch import nn

import geoviz
from geoviz.data.loading import load_dataset
from geoviz.evaluation.attacks import surrogate
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.curves import BRIEF, smallest_attacks
from geoviz.steps import finish


@pytest.fixture
def rounded_passes(monkeypatch):
    """The number of rows in each pass in bfloat16."""
    passes = []
    in_bfloat16 = surrogate.in_bfloat16

    def counted(graph):
        forward = in_bfloat16(graph)
        return lambda inputs: passes.append(len(inputs)) or forward(inputs)

    monkeypatch.setattr(surrogate, "has_fast_bfloat16", lambda device: True)
    monkeypatch.setattr(surrogate, "_WORTH_BFLOAT16", 0)
    monkeypatch.setattr(surrogate, "in_bfloat16", counted)
    return passes


def linear_problem(dual):
    torch.manual_seed(0)
    layer = nn.Linear(300, 2)
    images = 0.4 + 0.2 * torch.rand(40, 3, 10, 10)
    with torch.no_grad():
        logits = layer(images.flatten(1))
        distances = logits.diff().abs().flatten() / layer.weight.diff(dim=0).norm(dual)
    return nn.Sequential(nn.Flatten(), layer), images, logits.argmax(dim=1), distances


@pytest.mark.parametrize("norm, dual", [("l2", 2), ("linf", 1)])
def test_it_breaks_exactly_the_images_that_a_linear_model_s_formula_says(rounded_passes, norm, dual):
    model, images, labels, distances = linear_problem(dual)
    eps = float(distances.sort().values[19:21].mean())
    result = geoviz.attack(model, images, labels, norm=norm, eps=eps, attack="pgd")
    assert len(rounded_passes) > 10 and result.summary()["search_precision"] == "bfloat16"
    assert torch.equal(result.predictions == labels, distances > eps)
    assert torch.equal(result.predictions, model(result.adversarial).argmax(dim=1))


def test_the_smallest_attacks_keep_their_accuracy(rounded_passes):
    model, images, labels, distances = linear_problem(dual=2)
    found = finish(smallest_attacks(Attacker(model, images, labels), "l2", float(distances.median()) * 1.01, BRIEF))
    assert len(rounded_passes) > 3
    assert (found.distances >= 0.999 * distances).all() and (found.distances <= 1.1 * distances + 2e-4).all()


def test_it_is_as_strong_as_in_float32(rounded_passes, monkeypatch, store):
    run = geoviz.train(arch="mlp-small", epochs=1, train_limit=2000)  # Emulated convolutions are too slow.
    model = geoviz.load_model(run.id)
    test = load_dataset().test.limited(100)
    problem = {"model": model, "images": test.inputs(), "labels": test.labels, "norm": "linf", "eps": 0.04}
    rounded = geoviz.attack(**problem, attack="pgd", steps=20)
    monkeypatch.setattr(surrogate, "has_fast_bfloat16", lambda device: False)
    exact = geoviz.attack(**problem, attack="pgd", steps=20)
    assert [each.summary()["search_precision"] for each in (rounded, exact)] == ["bfloat16", "float32"]
    assert 0.1 < exact.robust_accuracy < 0.9 and abs(rounded.robust_accuracy - exact.robust_accuracy) < 0.02


def test_a_model_whose_margins_drown_in_rounding_is_searched_in_float32(rounded_passes):
    model, images, labels, _ = linear_problem(dual=2)
    with torch.no_grad():
        model[1].bias += 100
    assert geoviz.attack(model, images, labels, norm="l2", eps=0.1).summary()["search_precision"] == "float32"

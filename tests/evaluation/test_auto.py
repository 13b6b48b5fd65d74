import itertools

import pytest
import torch
from torch import nn

import geoviz
from geoviz.data.dataset import Dataset, Split
from geoviz.evaluation.everyday_damage import CORRUPTIONS, corrupted
from geoviz.library.opening import Subject
from geoviz.measures.attack_curve import AttackCurve, AttackCurves
from geoviz.steps import finish
from tests.helpers import Function

DISGUISES = {
    "scaled up": lambda x, model: 1e4 * model(x),
    "scaled down": lambda x, model: 1e-4 * model(x),
    "saturated softmax": lambda x, model: (1e3 * model(x)).softmax(1),
    "log of a softmax": lambda x, model: ((50 * model(x)).softmax(1) + 1e-9).log(),
    "rounded pixels": lambda x, model: model((255 * x).round() / 255),
    "changes its input": lambda x, model: model(x.mul_(0.5) * 2),
    "no gradient": lambda x, model: torch.from_numpy(model(x).detach().numpy()),
}


def linear_problem(classes, count=60):
    """With the exact distance of each point to its nearest boundary, in each norm."""
    model, x = nn.Linear(6, classes), 2 * torch.randn(count, 6)
    with torch.no_grad():
        logits = model(x)
        y = logits.argmax(1)
        gaps, normals = logits.amax(1, keepdim=True) - logits, model.weight[y][:, None] - model.weight
        distances = {
            norm: (gaps / normals.norm(p, dim=2)).nan_to_num(torch.inf).amin(1) for norm, p in (("l2", 2), ("linf", 1))
        }
    return model, x, y, distances


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("classes", [2, 5])
def test_auto_is_exact_on_a_linear_model(classes, norm):
    model, x, y, distances = linear_problem(classes)
    eps = float(distances[norm].quantile(0.5))
    result = geoviz.attack(model, x, y, attack="auto", norm=norm, eps=eps, steps=20)
    assert torch.equal(result.predictions == y, distances[norm] > eps)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_auto_is_not_fooled(sample, disguise):
    test, model = sample.test.limited(16), geoviz.load_model("mnist-erm")
    hidden = nn.Sequential(Function(DISGUISES[disguise], model))
    result = geoviz.attack(hidden, test.stored, test.labels, attack="auto", norm="linf", eps=0.25, steps=10)
    assert result.clean_accuracy > 0.9 and result.robust_accuracy == 0
    assert (result.adversarial - test.inputs()).abs().max() <= 0.25 + 1e-6 and result.adversarial.min() >= 0


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_the_curve_is_a_linear_model_s_true_one(norm):
    model, x, y, distances = linear_problem(4, 100)
    curve = curve_of(model, x, y, norm)
    assert curve.accuracy["auto"] == pytest.approx(
        [float((distances[norm] > e).float().mean()) for e in curve.eps], abs=0.011
    )
    assert (
        curve.median_distance / distances[norm].median().item() == pytest.approx(1.04, abs=0.041) and not curve.masked
    )
    for accuracy in curve.accuracy.values():
        assert all(a >= b for a, b in itertools.pairwise(accuracy))
        assert all(own >= worst for own, worst in zip(accuracy, curve.accuracy["auto"], strict=True))


def test_masked_gradients_are_noticed():
    model, x, y, _ = linear_problem(4, 30)
    curve = curve_of(Function(DISGUISES["no gradient"], model), x, y, "linf")
    assert curve.masked and curve.accuracy["auto"][-1] < 0.9


def test_a_broken_image_costs_nothing_more():
    (model, x, y, _), seen = linear_problem(4), []
    model.register_forward_hook(
        lambda module, inputs, output: seen.append(len(output)) or output * output.isfinite().all().item()
    )
    assert geoviz.attack(model, x, y, attack="auto", eps=100.0).robust_accuracy == 0
    assert sum(seen) < 8 * len(x)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_damage_grows_with_severity(sample, name):
    images = sample.test.inputs(slice(30)).expand(-1, 3, -1, -1)
    mild, strong = (corrupted(images, name, severity, torch.Generator().manual_seed(0)) for severity in (1, 5))
    assert 0 < (mild - images).abs().mean() < (strong - images).abs().mean() and strong.min() >= 0 and strong.max() <= 1
    assert corrupted(torch.rand(2, 3, 9, 12), name, 3, torch.Generator()).shape == (2, 3, 9, 12)


def curve_of(model, x, y, norm):
    data = Dataset("digits", "Digits", tuple("0123456789"), Split(x, y), Split(x, y))
    return AttackCurve.of(finish(AttackCurves(norm=norm).compute(None, Subject("model", None, model, data))))

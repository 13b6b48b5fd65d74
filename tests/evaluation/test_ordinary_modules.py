"""Every entry point takes the modules that people write, and gives the verdict that their owner would get."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import geoviz
from geoviz.errors import UserError
from tests.helpers import Function, half_space

W = torch.tensor([3.0, -4.0, 1.0])
POINTS = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
LABELS, DISTANCES = (POINTS @ W > 0).long(), (POINTS @ W).abs() / W.norm()

# From the logits (0, z).
OUTPUTS = {
    "column": lambda logits: logits[:, 1:],
    "vector": lambda logits: logits[:, 1],
    "squeezed": lambda logits: logits[:, 1:].squeeze(),
    "sigmoid": lambda logits: logits[:, 1:].sigmoid(),
    "sigmoid in place, squeezed": lambda logits: logits[:, 1:].clone().sigmoid_().squeeze(1),
    "clamped sigmoid": lambda logits: torch.sigmoid(logits[:, 1]).clamp(1e-12, 1),
    "sigmoid in a dict": lambda logits: {"score": logits[:, 1].sigmoid()},
    "dict": lambda logits: {"features": -logits, "logits": logits},
    "object": lambda logits: SimpleNamespace(logits=logits),
    "tuple": lambda logits: (logits, -logits),
}
OTHER_SPELLINGS = {
    "by hand": lambda z: 1 / (1 + torch.exp(-z)),
    "complement": lambda z: 1 - torch.sigmoid(-z),
    "softmax": lambda z: torch.stack([0 * z, z], 1).softmax(1)[:, 1],
    "tanh": lambda z: (z.tanh() + 1) / 2,
    "mean of two": lambda z: torch.stack([z.sigmoid(), (2 * z).sigmoid()]).sum(0) / 2,
    "log": F.logsigmoid,
    "a gated logit": lambda z: z * z.sigmoid(),
    "a small logit": lambda z: 0.001 * z.tanh(),
    "a logit from a sigmoid": lambda z: z.sigmoid() - 0.5,
}


def returning(output):
    return Function(lambda x, inner: output(inner(x)), half_space(W))


def training_step(model, points):
    augmenter = geoviz.GeodesicAugmenter(points, LABELS)
    inputs, targets = augmenter(model, 8)
    model(inputs)
    penalty = geoviz.GeodesicRegularizer(augmenter)(model)
    return inputs, targets, penalty, torch.autograd.grad(penalty, next(model.parameters()))[0][1]


@pytest.mark.parametrize("output", OUTPUTS)
def test_each_form_of_output_gives_the_results_of_plain_logits(output):
    model, plain = returning(OUTPUTS[output]), half_space(W)
    attacked = geoviz.attack(model, POINTS, LABELS, eps=0.5, steps=5)
    assert attacked.clean_accuracy == 1 and torch.equal(attacked.predictions == LABELS, DISTANCES > 0.5)
    for measure in (
        lambda m: geoviz.certify(m, POINTS, LABELS, 0.5, n=200).radii,
        lambda m: geoviz.predict(m, POINTS, 0.5, n=100),
        lambda m: geoviz.performance_geodesic(m, POINTS[LABELS == 0], POINTS[LABELS == 1], (0, 1)).loss,
        lambda m: training_step(m, POINTS),
    ):
        torch.testing.assert_close(measure(model), measure(plain), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("spelling", OTHER_SPELLINGS)
def test_one_output_is_read_by_its_operations(spelling):
    model = returning(lambda logits: OTHER_SPELLINGS[spelling](logits[:, 1]))
    assert geoviz.attack(model, POINTS, LABELS, eps=0).clean_accuracy == 1


def test_logits_that_lie_between_0_and_1_are_still_logits():
    points = torch.linspace(0.1, 0.4, 5)[:, None]
    assert geoviz.attack(nn.Sequential(Function(lambda x: 1 * x)), points, torch.ones(5), eps=0).clean_accuracy == 1


def test_a_saturated_sigmoid_hides_no_gradient():
    model = returning(lambda logits: (1e4 * logits[:, 1]).sigmoid())
    assert torch.equal(geoviz.attack(model, POINTS, LABELS, eps=0.5).predictions == LABELS, DISTANCES > 0.5)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (lambda logits: torch.from_numpy(logits[:, 1].sigmoid().numpy().copy()), "logit or a probability"),
        (lambda logits: {"a": logits, "b": logits}, "keys a, b"),
        (lambda logits: logits.argmax(1), "a class for each input"),
        (lambda logits: logits.sum(), r"shape \(\)"),
    ],
)
def test_an_output_that_would_need_a_guess_is_refused(output, cause):
    with pytest.raises(UserError, match=cause):
        geoviz.attack(returning(output), POINTS, LABELS)


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float64"])
@pytest.mark.parametrize("inputs_match", [True, False])
def test_a_module_runs_in_its_own_precision(name, inputs_match):
    dtype = getattr(torch, name)
    model, points = half_space(W).to(dtype), POINTS.to(dtype if inputs_match else torch.float32)
    before = copy.deepcopy(model.state_dict())
    attacked = geoviz.attack(model, points, LABELS, attack="auto", eps=0.5, steps=5)
    assert torch.equal(attacked.predictions, model(attacked.adversarial.to(dtype)).argmax(1))
    assert attacked.robust_accuracy == pytest.approx(float((DISTANCES > 0.5).float().mean()), abs=0.03)
    certificate = geoviz.certify(model, points, LABELS, 0.5, n=500)
    truth = geoviz.certify(half_space(W), points, LABELS, 0.5, n=500)
    assert (certificate.summary()["precision"], certificate.summary()["engine"]) == (name, "batched")
    assert certificate.average_radius == pytest.approx(truth.average_radius, abs=0.01)
    assert torch.equal(geoviz.predict(model, points, 0.01, n=50)[DISTANCES > 0.1], LABELS[DISTANCES > 0.1])
    for measure in (
        lambda m: geoviz.performance_geodesic(m, points[LABELS == 0], points[LABELS == 1], (0, 1)).loss,
        lambda m: training_step(m, points if m is model else points.float())[2],
    ):
        torch.testing.assert_close(measure(model), measure(half_space(W)), atol=0.02, rtol=0.02, check_dtype=False)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "gap", "answer"), [(torch.bfloat16, 1e-3, 0), (torch.float64, 1e-12, 1)])
def test_the_verdict_is_the_owner_s_where_rounding_decides(dtype, gap, answer):
    model = Function(lambda x, inner: inner(x) + 1, half_space([gap]).to(dtype))
    assert geoviz.attack(model, torch.ones(2, 1), [0, 1], eps=0).predictions.tolist() == [answer] * 2
    assert geoviz.predict(model, torch.ones(1, 1), 0.01).tolist() == [answer]

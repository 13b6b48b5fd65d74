import copy

import pytest
import torch
from torch import nn

from geoviz.models.blueprint import Layer, Rebuilt
from geoviz.training.batch_norm import untracked_statistics
from geoviz.training.regularizer import variation

FRAMES = torch.randn(11, 8, 3, generator=torch.Generator().manual_seed(0))


def from_modules():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))


def rebuilt():
    layers = Layer("linear", (), "0"), Layer("batch norm", (1e-5,), "1"), Layer("linear", (), "3")
    tensors = {name: value for name, value in from_modules().state_dict().items() if value.is_floating_point()}
    return Rebuilt(layers, tensors, None)


@pytest.mark.parametrize("build", [from_modules, rebuilt])
def test_the_regulariser_neither_shifts_nor_scales_what_batch_norm_would_undo(build):
    model = build()
    weight, bias, *_ = model.parameters()
    variation(model, FRAMES, 0, 1, False).backward()
    assert weight.grad.abs().max() > 1e-2
    assert bias.grad.abs().max() < 1e-5
    assert (weight.grad * weight).sum(dim=1).abs().max() < 1e-3  # not 0, because of its eps


@pytest.mark.parametrize("build", [from_modules, rebuilt])
def test_the_regulariser_has_no_dropout_and_leaves_the_model_as_it_was(build):
    model = build()
    before = copy.deepcopy(model.state_dict())
    assert variation(model, FRAMES, 0, 1, False) == variation(model, FRAMES, 0, 1, False)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(module.training for module in model.modules())


def test_the_regulariser_keeps_a_frozen_batch_norm_frozen():
    model = from_modules()
    model[1].eval()
    assert variation(model, FRAMES, 0, 1, False) == variation(from_modules().eval(), FRAMES, 0, 1, False)


@pytest.mark.parametrize("build", [from_modules, rebuilt])
def test_an_untracked_pass_leaves_no_trace_in_the_statistics(build):
    model, other = build(), build()
    with untracked_statistics(model):
        model(FRAMES[0] + 5)
    model(FRAMES[1])
    other(FRAMES[1])
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)
    assert not torch.equal(model.eval()(FRAMES[2]), build().eval()(FRAMES[2]))

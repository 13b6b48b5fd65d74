import pytest
import torch
from scipy.linalg import lstsq
from torch import nn

from geoviz.training.last_layer import LinearCall, last_linear, refit


@pytest.mark.parametrize(("examples", "features"), [(1, 3), (5, 9), (40, 3)])
def test_the_refit_is_scipy_s_penalised_least_squares(examples, features):
    torch.manual_seed(0)
    layer = nn.Linear(features, 2)
    inputs, targets = torch.randn(examples, features) + 1, torch.randn(examples, 2)
    centred = inputs - inputs.mean(dim=0)
    design = torch.cat([centred, torch.ones(examples, 1)], dim=1)
    penalties = torch.tensor([4 * centred.square().sum() / examples] * features + [8])
    before = layer(inputs).detach()
    wanted = torch.cat([targets - before, torch.zeros(features + 1, 2)])
    change = torch.from_numpy(lstsq(torch.cat([design, penalties.sqrt().diag()]), wanted)[0])
    refit(LinearCall(inputs, layer.weight, layer.bias), targets)
    torch.testing.assert_close(layer(inputs), before + design @ change)


def test_the_last_layer_is_found_with_its_features_and_without_dropout():
    network = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 2), nn.Softmax(dim=1))
    inputs = torch.randn(5, 3)
    call = last_linear(network, inputs)
    assert call.weight is network[2].weight and call.bias is network[2].bias
    assert torch.equal(call.features, network[0](inputs))


@pytest.mark.parametrize(
    "network",
    [
        nn.Sequential(nn.Conv2d(3, 2, 4), nn.Flatten()),
        nn.Sequential(nn.Linear(4, 2), nn.Flatten()),
        nn.Sequential(nn.Flatten(), nn.utils.parametrizations.weight_norm(nn.Linear(48, 2))),
    ],
    ids=["no linear layer", "one for each position", "computed weights"],
)
def test_a_layer_that_cannot_be_refitted_is_not_offered(network):
    assert last_linear(network, torch.randn(2, 3, 4, 4)) is None


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_diverged_run_is_left_for_the_trainer_to_notice(value):
    layer = nn.Linear(3, 2)
    refit(LinearCall(torch.full((4, 3), value), layer.weight, layer.bias), torch.zeros(4, 2))
    assert not layer.weight.isfinite().any()

"""What a state dict says besides its plain layers: a normaliser, a wrapper, a reparametrised weight."""

import pytest
import torch
import torchvision
from torch import nn
from torch.nn.utils import parametrizations, prune
from torchvision.transforms import v2

from geoviz.checkpoints.bare_weights import bare_networks
from geoviz.checkpoints.choices import OpenChoices
from geoviz.checkpoints.contents import WeightSet
from geoviz.checkpoints.families import library
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.preprocessing import NO_SCALE
from geoviz.checkpoints.reading import read_checkpoint
from geoviz.checkpoints.units import weights_in
from tests.checkpoints.test_families import DATA

SCALE = ((0.4, 0.5, 0.6), (0.1, 0.2, 0.3))


def read(tensors, ordered=True):
    (weights,) = weights_in(WeightSet(name="", keys=list(tensors), ordered=ordered), tensors)
    return weights


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(8, 3))


def under(prefix, tensors):
    return {prefix + key: value for key, value in tensors.items()}


def normaliser(mean="mean", std="std", white=1):
    return {name: white * torch.tensor(values).view(3, 1, 1) for name, values in zip((mean, std), SCALE, strict=True)}


@pytest.mark.parametrize("prefix", ["", "normalize."])
@pytest.mark.parametrize(
    "stored",
    [normaliser(), normaliser("mu", "sigma"), normaliser("new_mean", "new_std"), normaliser("_mean", "_std", 255)],
)
def test_a_stored_mean_and_std_have_no_rivals(prefix, stored):
    weights = read(under(prefix, stored) | under("model.", network().state_dict()))
    family = Family("", weights, choices={}, sizes={}, build=lambda picks: (), channels=3)
    assert list(OpenChoices([family], DATA, Hints()).scales.values()) == [SCALE] and not weights.strays


def test_a_pickled_normaliser_is_read_and_a_layer_of_noise_is_not(tmp_path):
    torch.save(nn.Sequential(v2.GaussianNoise(0.0, 0.25), v2.Normalize(*SCALE), network()), tmp_path / "m")
    checkpoint = read_checkpoint(tmp_path / "m")
    assert read(checkpoint.weights(checkpoint.contents.sets[0])).scale == SCALE


def test_other_means_are_no_normaliser():
    bayesian = under("head.", normaliser("bias_mu", "bias_sigma"))
    assert read(bayesian | network().state_dict()).scale is None
    disagreeing = under("a.", normaliser()) | under("b.", normaliser("std", "mean"))
    assert read(disagreeing | network().state_dict()).scale is None


@pytest.mark.parametrize("ordered", [True, False])
def test_a_network_that_a_wrapper_holds_twice_is_read_once(ordered):
    state, stored = network().state_dict(), normaliser("new_mean", "new_std")
    wrapper = under("normalizer.", stored) | under("model.", state)
    wrapper |= under("attacker.normalize.", stored) | under("attacker.model.", state)
    weights = read(under("module.", wrapper), ordered)
    assert [unit.name for unit in weights.units] == ["module.model.0", "module.model.1", "module.model.3"]
    assert weights.scale == SCALE and not weights.strays


def test_a_layer_that_is_used_twice_stays_twice():
    shared = nn.Linear(4, 4)
    assert len(read(nn.Sequential(shared, shared, nn.Linear(4, 2)).state_dict()).units) == 3


def test_torchvision_s_networks_are_found_behind_a_normaliser():
    state = torchvision.models.squeezenet1_1(num_classes=10).state_dict()
    (found,) = bare_networks(read(under("0.", normaliser()) | under("1.", state)), Hints())
    assert found.architecture.name == "torchvision:squeezenet1_1" and found.weights.scale == SCALE


def test_the_user_s_class_is_normalised_once():
    wrapped = nn.Sequential(nn.Module(), network())
    for name, value in normaliser().items():
        wrapped[0].register_buffer(name, value)
    weights = read(wrapped.state_dict())
    assert library.factory_family(wrapped, weights, DATA, Hints()).weights.scale == NO_SCALE
    assert library.factory_family(network(), weights, DATA, Hints()).weights.scale == SCALE


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "reparametrise",
    [
        nn.utils.spectral_norm,
        parametrizations.spectral_norm,
        nn.utils.weight_norm,
        parametrizations.weight_norm,
        lambda layer: parametrizations.weight_norm(layer, dim=None),
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    ],
)
def test_reparametrised_weights_are_multiplied_out(reparametrise):
    trained, fresh = (nn.Sequential(reparametrise(nn.Conv2d(3, 4, 3))).eval() for _ in range(2))
    for parameter in trained.parameters():
        nn.init.normal_(parameter)
    x = torch.rand(2, 3, 5, 5)
    weights = read(trained.state_dict())
    assert set(weights.tensors) == {"0.weight", "0.bias"}
    rebuilt = nn.functional.conv2d(x, weights.tensors["0.weight"], weights.tensors["0.bias"])
    torch.testing.assert_close(rebuilt, trained(x), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(library.factory_family(fresh, weights, DATA, Hints()).core(x), trained(x))


def test_what_can_t_be_multiplied_out_is_named():
    orthogonal = nn.Sequential(parametrizations.orthogonal(nn.Linear(3, 3)))
    assert "a parametrisation" in read(orthogonal.state_dict()).obstacle
    assert "quantised" in read(network().state_dict() | {"0.weight_scale": torch.ones(1)}).obstacle
    assert not read(network().state_dict()).obstacle

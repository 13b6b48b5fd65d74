"""Each family can express the networks that people write: the right picks give the original's logits."""

from dataclasses import replace

import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

from geoviz.checkpoints.contents import WeightSet
from geoviz.checkpoints.families import dense, plain, residual
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.units import weights_in
from geoviz.data.dataset import Dataset, Split
from geoviz.models.blueprint import run_layers
from geoviz.models.networks.resnet import cifar_resnet
from tests.graph.test_graph import unsettled

SPLIT = Split(torch.zeros(2, 3, 32, 32), torch.zeros(2))
DATA = Dataset("colour", "Colour", tuple("0123456789"), SPLIT, SPLIT)


class PreAct(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), nn.Conv2d(inputs, width, 3, stride, 1)
        self.bn2, self.conv2 = nn.BatchNorm2d(width), nn.Conv2d(width, width, 3, 1, 1)
        self.convShortcut = nn.Conv2d(inputs, width, 1, stride) if inputs != width else None

    def forward(self, x):
        y = self.bn1(x).relu()
        return self.conv2(self.bn2(self.conv1(y)).relu()) + (self.convShortcut(y) if self.convShortcut else x)


class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, 1, 1)
        self.block = nn.Sequential(*(PreAct(*each) for each in ((16, 32, 1), (32, 64, 2), (64, 128, 2))))
        self.bn1, self.fc = nn.BatchNorm2d(128), nn.Linear(128, 10)

    def forward(self, x):
        return self.fc(self.bn1(self.block(self.conv1(x))).relu().mean(dim=(2, 3)))


class OwnShortcutNorm(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        stride = width // inputs

        def stage(inputs, kernel, stride):
            return [nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, width, kernel, stride, kernel // 2)]

        self.net = nn.Sequential(*stage(inputs, 3, stride), *stage(width, 3, 1))
        self.downsample = nn.Sequential(*stage(inputs, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x):
        return self.net(x) + self.downsample(x)


def preactivated_without_last_norm():
    blocks = nn.Sequential(*(OwnShortcutNorm(*widths) for widths in ((8, 8), (8, 16), (16, 16), (16, 32))))
    return nn.Sequential(nn.Conv2d(3, 8, 3, 1, 1), blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


class Scattered(nn.Module):
    """Layers defined out of order, one never used, and norms after them all."""

    def __init__(self):
        super().__init__()
        self.out, self.second, self.first = nn.Linear(12 * 6 * 6, 10), nn.Conv2d(8, 12, 3), nn.Conv2d(3, 8, 5)
        self.forgotten, self.n1, self.n2 = nn.Linear(7, 7), nn.BatchNorm2d(8), nn.BatchNorm2d(12)

    def forward(self, x):
        x = F.max_pool2d(self.n1(self.first(x)).relu(), 2)
        return self.out(F.max_pool2d(self.n2(self.second(x)).relu(), 2).flatten(1))


def narrow_vgg():
    layers = torchvision.models.vgg.make_layers([8, 8, "M", 16, 16, "M", 32, 32, "M", 64, 64, "M", 64, 64, "M"], True)
    return nn.Sequential(layers, nn.Flatten(), nn.Linear(64, 10))


def assert_expressed(module, families, ordered, title, data=DATA):
    module, x = unsettled(module), torch.rand(2, 3, 32, 32)
    tensors = {f"module.{key}": value.float() for key, value in module.state_dict().items()}
    (weights,) = weights_in(WeightSet(name="", keys=list(tensors), ordered=ordered), tensors)
    for family in families(weights, data, Hints()):
        for start in (each for each in family.starts if each.get("input size", "as it is") == "as it is"):
            picks = {name: min(options, key=options.get) for name, options in family.choices.items()} | start
            got = run_layers(family.build(picks), weights.tensors, family.core, x)
            if torch.allclose(got, module(x), rtol=1e-4, atol=1e-6):
                assert family.title == title
                return
    pytest.fail("no candidate computes this network")


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize(
    ("build", "family", "title"),
    [
        (lambda: nn.Sequential(cifar_resnet(3, 2), nn.Linear(64, 10)), residual, "ResNet-14"),
        (lambda: torchvision.models.resnet18(num_classes=10), residual, "ResNet-18"),
        (lambda: torchvision.models.resnext50_32x4d(num_classes=10), residual, "ResNet-50"),
        (Wide, residual, "WRN-10-2"),
        (preactivated_without_last_norm, residual, "PreAct ResNet-10"),
        (lambda: torchvision.models.DenseNet(4, (2, 3, 2), 8, num_classes=10), dense, "DenseNet-18"),
        (narrow_vgg, plain, "VGG-13"),
        (Scattered, plain, "CNN (2 conv and 1 linear layers)"),
    ],
)
def test_families_by_structure(build, family, title, ordered):
    assert_expressed(build(), family.families, ordered, title)


@pytest.mark.parametrize("classes", ["ab", "abcdefghijkl"])
def test_the_head_need_not_have_the_data_s_size(classes):
    data = replace(DATA, class_names=tuple(classes))
    assert_expressed(narrow_vgg(), plain.families, True, "VGG-13", data)

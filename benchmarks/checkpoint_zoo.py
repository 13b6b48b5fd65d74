"""Small networks as people write them, trained briefly and saved as people save them: a test set for recognition."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
import torchvision
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

import geoviz
from geoviz.data.augment import shift_and_flip
from geoviz.models.networks.resnet import Residual

RAW = ((0.0,), (1.0,))
HALF = ((0.5,), (0.5,))
MNIST = ((0.1307,), (0.3081,))
CIFAR = ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010))
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def stack(channels: int, side: int, recipe: str) -> nn.Module:
    """`c32k3p1s2` is a convolution, `l10` a linear layer, `res(...)` a skip; the rest are in `plain` below."""
    layers = list[nn.Module]()
    x = torch.zeros(2, channels, side, side)
    plain: dict[str, Callable[[], nn.Module]] = {
        "r": nn.ReLU, "t": nn.Tanh, "s": nn.Sigmoid, "e": nn.ELU, "g": nn.GELU, "k": lambda: nn.LeakyReLU(0.1),
        "m": lambda: nn.MaxPool2d(2), "m3": lambda: nn.MaxPool2d(3, 2), "a": lambda: nn.AvgPool2d(2),
        "gap": lambda: nn.AdaptiveAvgPool2d(1), "gmp": lambda: nn.AdaptiveMaxPool2d(1), "d": lambda: nn.Dropout(0.25),
        "b": lambda: (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(x.shape[1]), "f": nn.Flatten,
    }  # fmt: skip
    for word in recipe.split():
        if word.startswith("res("):
            layer: nn.Module = Residual(stack(x.shape[1], x.shape[2], word[4:-1].replace(",", " ")), nn.Identity())
        elif word in plain:
            layer = plain[word]()
        elif word[0] == "l":
            layer = nn.Linear(x.shape[1], int(word[1:]))
        else:
            numbers = [int(number) for number in re.findall(r"\d+", word)]
            width, size, padding = numbers[:3]
            stride = numbers[3] if "s" in word else 1
            layer = nn.Conv2d(x.shape[1], width, size, stride, padding)
        x = layer.eval()(x)
        layers.append(layer)
    return nn.Sequential(*layers)


class Entry(NamedTuple):
    data: str
    scale: tuple[tuple[float, ...], tuple[float, ...]]
    recipe: str
    side: int = 0  # if the images are resized
    crops: bool = False


ZOO = {
    "examples_cnn.pt": Entry("mnist", MNIST, "c16k3p0 r c32k3p0 r m d f l128 r d l10"),
    "old_examples.pt": Entry("mnist", MNIST, "c10k5p0 m r c20k5p0 d m r f l50 r d l10"),
    "lenet_tanh.safetensors": Entry("mnist", RAW, "c6k5p0 t a c16k5p0 t a c120k5p0 t f l84 t l10", 32),
    "lenet_sigmoid.pt": Entry("fashion-mnist", RAW, "c6k5p2 s a c16k5p0 s a f l120 s l84 s l10"),
    "tutorial_bn.pt": Entry("mnist", RAW, "c16k5p2 b r m c32k5p2 b r m f l10"),
    "mlp_half.pt": Entry("mnist", HALF, "f l128 r l64 r l10"),
    "mlp_raw.safetensors": Entry("fashion-mnist", RAW, "f l512 r l512 r l10"),
    "mlp_bn.pt": Entry("mnist", MNIST, "f l256 b r d l128 b k l10"),
    "logistic.pt": Entry("mnist", RAW, "f l10"),
    "fashion_no_dense_relu.pt": Entry("fashion-mnist", RAW, "c32k3p1 b r m c32k3p0 b r m f l300 d l120 l10"),
    "fashion_half.pt": Entry("fashion-mnist", HALF, "c16k3p1 r m c32k3p1 r m f l128 r l10"),
    "strided.pt": Entry("mnist", HALF, "c16k3p1s2 k c32k3p1s2 k c32k3p1s2 k f l10"),
    "relu_then_bn.pt": Entry("mnist", MNIST, "c8k3p0 r b c16k3p0 r b m c8k1p0 c16k3p0 r b c16k3p0 r b gap c10k1p0 f"),
    "three_pools.pt": Entry("mnist", RAW, "c16k3p1 r m c32k3p1 r m c64k3p1 r m f l64 r l10"),
    "elu.pt": Entry("fashion-mnist", MNIST, "c16k5p0 e m c32k3p0 e m f l64 e l10"),
    "cifar_tutorial.pt": Entry("cifar10", HALF, "c6k5p0 r m c16k5p0 r m f l120 r l84 r l10"),
    "cifar_three.pt": Entry("cifar10", CIFAR, "c16k3p1 r m c32k3p1 r m c64k3p1 r m f d l256 r d l10", crops=True),
    "cifar_raw.safetensors": Entry("cifar10", RAW, "c16k3p1 r c16k3p0 r m c32k3p1 r c32k3p0 r m f l128 r l10"),
    "cifar_vgg.pt": Entry(
        "cifar10", IMAGENET,
        "c8k3p1 b r m c16k3p1 b r m c32k3p1 b r c32k3p1 b r m "
        "c64k3p1 b r c64k3p1 b r m c64k3p1 b r c64k3p1 b r m f l10",
        crops=True,
    ),
    "cifar_resnet9.pt": Entry(
        "cifar10", CIFAR,
        "c8k3p1 b r c16k3p1 b r m res(c16k3p1,b,r,c16k3p1,b,r) c32k3p1 b r m c64k3p1 b r m "
        "res(c64k3p1,b,r,c64k3p1,b,r) gmp f l10",
        crops=True,
    ),
    "cifar_alex.pt": Entry("cifar10", HALF, "c16k5p2 r m3 c32k5p2 r m3 f l128 g l10"),
    "shufflenet.pt": Entry("cifar10", IMAGENET, "torchvision"),
}  # fmt: skip


def prepared(images: Tensor, entry: Entry) -> Tensor:
    mean, std = (torch.tensor(values).view(-1, 1, 1) for values in entry.scale)
    return ((F.interpolate(images, entry.side, mode="bilinear") if entry.side else images) - mean) / std


def trained(entry: Entry, seed: int) -> tuple[nn.Module, float]:
    torch.manual_seed(seed)
    data = geoviz.load_dataset(entry.data)
    if entry.recipe == "torchvision":
        model = torchvision.models.shufflenet_v2_x0_5(num_classes=10)
    else:
        model = stack(data.spec.shape[0], entry.side or data.spec.shape[1], entry.recipe)
    model = model.train().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 0.01 if " s " in entry.recipe else 0.0015)
    steps = 300 if entry.recipe == "torchvision" else 1200
    for step, rows in enumerate(torch.randint(len(data.train), (steps, 64))):
        if step == steps * 3 // 4:
            optimizer.param_groups[0]["lr"] *= 0.3
        images = data.train.inputs(rows)
        if entry.crops:
            images = shift_and_flip(images, pixels=4, flip=True, generator=torch.default_generator)
        optimizer.zero_grad()
        F.cross_entropy(model(prepared(images, entry)), data.train.labels[rows]).backward()
        optimizer.step()
    with torch.no_grad():
        answers = model.eval()(prepared(data.test.inputs(slice(2000)), entry)).argmax(dim=1)
    return model, int((answers == data.test.labels[:2000]).sum()) / 2000


def build(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    expected = {}
    for name, entry in ZOO.items():
        model, accuracy = trained(entry, seed)
        weights = {key: value.contiguous() for key, value in model.state_dict().items()}
        if name.endswith("safetensors"):
            save_file(weights, folder / name)
        else:
            torch.save(weights, folder / name)
        expected[name] = {
            "dataset": entry.data,
            "accuracy_first_2000": accuracy,
            "mean": entry.scale[0],
            "std": entry.scale[1],
        }
    (folder / "expected.json").write_text(json.dumps(expected))

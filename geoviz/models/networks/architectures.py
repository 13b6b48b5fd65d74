"""The networks that can be trained, by name. `backbones.py` builds them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from torch import nn


class Architecture(NamedTuple):
    summary: str
    width: int  # of the features that a linear head reads
    takes: str | None = None  # the kind of input; None for any
    smallest_side: int = 0  # of an image, for which the last feature map still has several positions
    channels: int | None = None  # of the last feature map, if there is one
    dense_stages: int = 1  # after that map
    stem: int = 1  # stages before the first proper one
    standardizes: bool = False
    least_batch: int = 1  # Batch norm over whole inputs needs two, and a batch may be one short of its size.
    whole: Callable[[tuple[int, ...], int], nn.Module] | None = None  # of a registered one: from shape and classes


def _deep(summary: str, width: int, smallest_side: int) -> Architecture:
    """An image network that ends in global average pooling."""
    return Architecture(
        summary, width=width, takes="image", smallest_side=smallest_side, channels=width, standardizes=True
    )


ARCHITECTURES = {
    "lenet5": Architecture(
        "The small classic LeNet-5",
        width=84,
        takes="image",
        smallest_side=12,
        channels=16,
        dense_stages=2,
        stem=0,
    ),
    "lenet": Architecture(
        "The LeNet of the smoothing literature",
        width=500,
        takes="image",
        smallest_side=16,
        channels=50,
        stem=0,
    ),
    "mlp": Architecture("Two hidden layers of 256 units", width=256, stem=0),
    "mlp-small": Architecture("Two hidden layers of 48 units", width=48, stem=0),
    "convnet": _deep("Four small convolutions, then a mean", width=64, smallest_side=8),
    "convnet-wide": _deep("Four wide convolutions at half the side, for heavy noise", width=256, smallest_side=28),
    "resnet20": _deep("CIFAR's ResNet-20", width=64, smallest_side=8),
    "resnet110": _deep("CIFAR's ResNet-110", width=64, smallest_side=8),
    "resnet18": _deep("ResNet-18 for small images", width=512, smallest_side=16),
    "preactresnet18": _deep("Pre-activation ResNet-18", width=512, smallest_side=16),
    "densenet121": _deep("DenseNet-121 for small images", width=1024, smallest_side=16),
    "pointnet-small": Architecture("A narrow PointNet", width=128, takes="cloud", channels=128, stem=0),
    "pointnet-aligned": Architecture("The narrow PointNet, blind to rotation", width=128, takes="cloud", channels=128),
    "pointnet-context": Architecture(
        "The narrow PointNet, whose features see the whole cloud",
        width=128,
        takes="cloud",
        channels=128,
        stem=0,
        least_batch=3,
    ),
    "pointnet-aligned-context": Architecture(
        "The narrow PointNet with context, blind to rotation", width=128, takes="cloud", channels=128, least_batch=3
    ),
    "pointnet": Architecture("PointNet, for point clouds", width=256, takes="cloud", channels=1024, stem=0),
    "pointnet2": Architecture("PointNet++, for point clouds", width=256, takes="cloud", channels=1024),
    "dgcnn": Architecture("DGCNN, for point clouds", width=256, takes="cloud", channels=1024),
}
USUAL = {"cloud": "pointnet-small", "vector": "mlp"}  # for inputs that the default network can't take


def is_whole(name: str) -> bool:
    """Whether it is a registered network, which has its own head and keeps its own memory layout."""
    return name in ARCHITECTURES and ARCHITECTURES[name].whole is not None


def own_architecture(header: dict[str, Any]) -> str:
    """The name that a model file's network is built by; empty if the file describes it, or is no whole model."""
    card = header.get("model")
    arch = card.get("arch") if isinstance(card, dict) and "layers" not in header else None
    return arch[:100] if isinstance(arch, str) else ""

"""The networks that can be trained, by name."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models.networks import clouds, densenet, resnet, small

_MIXED_CHANNELS = 96


class Architecture(NamedTuple):
    summary: str
    stages: Callable[[tuple[int, ...]], nn.Sequential]  # from an input's shape to the layers before the head
    width: int  # of the features that a linear head reads
    takes: str | None = None  # the kind of input; None for any
    smallest_side: int = 0  # of an image, for which the last feature map still has several positions
    channels: int | None = None  # of the last feature map, if there is one
    dense_stages: int = 1  # after that map
    stem: int = 1  # stages before the first proper one
    standardizes: bool = False
    whole: Callable[[tuple[int, ...], int], nn.Module] | None = None  # of a registered one: from shape and classes


def _deep(
    summary: str, stages: Callable[[tuple[int, ...]], nn.Sequential], width: int, smallest_side: int
) -> Architecture:
    """An image network that ends in global average pooling."""
    return Architecture(
        summary, stages, width=width, takes="image", smallest_side=smallest_side, channels=width, standardizes=True
    )


ARCHITECTURES = {
    "lenet5": Architecture(
        "The small classic LeNet-5",
        small.lenet5,
        width=84,
        takes="image",
        smallest_side=12,
        channels=16,
        dense_stages=2,
        stem=0,
    ),
    "lenet": Architecture(
        "The LeNet of the smoothing literature",
        small.lenet,
        width=500,
        takes="image",
        smallest_side=16,
        channels=50,
        stem=0,
    ),
    "mlp": Architecture("Two hidden layers of 256 units", small.mlp, width=256, stem=0),
    "mlp-small": Architecture("Two hidden layers of 48 units", lambda shape: small.mlp(shape, 48), width=48, stem=0),
    "convnet": _deep("Four small convolutions, then a mean", small.convnet, width=64, smallest_side=8),
    "resnet20": _deep("CIFAR's ResNet-20", lambda shape: resnet.cifar_resnet(shape[0], 3), width=64, smallest_side=8),
    "resnet110": _deep(
        "CIFAR's ResNet-110", lambda shape: resnet.cifar_resnet(shape[0], 18), width=64, smallest_side=8
    ),
    "resnet18": _deep("ResNet-18 for small images", resnet.resnet18, width=512, smallest_side=16),
    "preactresnet18": _deep("Pre-activation ResNet-18", resnet.preact_resnet18, width=512, smallest_side=16),
    "densenet121": _deep("DenseNet-121 for small images", densenet.densenet121, width=1024, smallest_side=16),
    "pointnet-small": Architecture(
        "A narrow PointNet", clouds.small_pointnet, width=128, takes="cloud", channels=128, stem=0
    ),
    "pointnet-aligned": Architecture(
        "The narrow PointNet, blind to rotation", clouds.aligned_pointnet, width=128, takes="cloud", channels=128
    ),
    "pointnet": Architecture(
        "PointNet, for point clouds", clouds.pointnet, width=256, takes="cloud", channels=1024, stem=0
    ),
    "pointnet2": Architecture(
        "PointNet++, for point clouds", clouds.pointnet2, width=256, takes="cloud", channels=1024
    ),
    "dgcnn": Architecture("DGCNN, for point clouds", clouds.dgcnn, width=256, takes="cloud", channels=1024),
}
USUAL = {"cloud": "pointnet-small", "vector": "mlp"}  # for inputs that the default network can't take


def is_whole(name: str) -> bool:
    """Whether it is a registered network, which has its own head and keeps its own memory layout."""
    return name in ARCHITECTURES and ARCHITECTURES[name].whole is not None


def build_backbone(name: str, spec: InputSpec) -> nn.Sequential:
    entry = ARCHITECTURES[name]
    remedy = USUAL.get(spec.kind, "mlp")
    if entry.takes == "cloud" and (spec.kind != "cloud" or spec.shape[1] != 3 or spec.shape[0] < 2):
        raise UserError(
            f"{name} needs clouds of 3-D points, not inputs of shape {spec.shape}. Use the network mlp (--arch mlp)."
        )
    if entry.takes == "image" and (spec.kind != "image" or min(spec.shape[1:]) < entry.smallest_side):
        side = entry.smallest_side
        raise UserError(
            f"{name} needs images of at least {side}x{side} pixels, not {spec.shape}. "
            f"Use the network {remedy} (--arch {remedy})."
        )
    return entry.stages(spec.shape)


def build_feature_map(name: str, spec: InputSpec) -> tuple[nn.Sequential, int]:
    """The backbone up to its last feature map, and that map's channels."""
    entry = ARCHITECTURES[name]
    if entry.channels is None:
        raise UserError(f"The head wdc reads a feature map, and {name} has none. Choose another network.")
    stages = build_backbone(name, spec)[: -entry.dense_stages]
    if entry.width == entry.channels or entry.takes != "image":
        return stages, entry.channels
    if min(spec.shape[1:]) < entry.smallest_side + 4:
        raise UserError(f"The head wdc needs a feature map of 2x2 or more, so {name} needs larger images. Use convnet.")
    # A LeNet does much of its work in the dense layers that are cut off, so a layer at each position stands in.
    return stages.append(nn.Sequential(nn.Conv2d(entry.channels, _MIXED_CHANNELS, 1), nn.ReLU())), _MIXED_CHANNELS

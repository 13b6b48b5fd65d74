"""The networks that can be trained, by name."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models import resnet, small


class Architecture(NamedTuple):
    summary: str
    stages: Callable[[tuple[int, ...]], nn.Sequential]  # from an input's shape to the layers before the head
    width: int  # of the features that the head reads
    smallest_side: int | None = None  # None if it takes any input, not only images
    standardizes: bool = False


ARCHITECTURES = {
    "lenet5": Architecture("The small classic LeNet-5", small.lenet5, 84, 12),
    "lenet": Architecture("The LeNet of the smoothing literature", small.lenet, 500, 16),
    "mlp": Architecture("Two hidden layers of 256 units", small.mlp, 256),
    "resnet20": Architecture("CIFAR's ResNet-20", lambda shape: resnet.cifar_resnet(shape[0], 3), 64, 8, True),
    "resnet110": Architecture("CIFAR's ResNet-110", lambda shape: resnet.cifar_resnet(shape[0], 18), 64, 8, True),
}


def build_backbone(name: str, spec: InputSpec) -> nn.Sequential:
    side = ARCHITECTURES[name].smallest_side
    if side and (spec.kind != "image" or min(spec.shape[1:]) < side):
        raise UserError(f"{name} needs images of at least {side}x{side} pixels, not {spec.shape}. Use --arch mlp.")
    return ARCHITECTURES[name].stages(spec.shape)

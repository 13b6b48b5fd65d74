"""Building the layers of each network that `architectures.py` lists."""

from collections.abc import Callable

from torch import nn

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models.networks import clouds, densenet, resnet, small
from geoviz.models.networks.architectures import ARCHITECTURES, USUAL

# From an input's shape to the layers before the head.
STAGES: dict[str, Callable[[tuple[int, ...]], nn.Sequential]] = {
    "lenet5": small.lenet5,
    "lenet": small.lenet,
    "mlp": small.mlp,
    "mlp-small": lambda shape: small.mlp(shape, 48),
    "convnet": small.convnet,
    "convnet-wide": small.wide_convnet,
    "resnet20": lambda shape: resnet.cifar_resnet(shape[0], 3),
    "resnet110": lambda shape: resnet.cifar_resnet(shape[0], 18),
    "resnet18": resnet.resnet18,
    "preactresnet18": resnet.preact_resnet18,
    "densenet121": densenet.densenet121,
    "pointnet-small": clouds.small_pointnet,
    "pointnet-aligned": lambda shape: clouds.aligned(clouds.small_pointnet(shape)),
    "pointnet-context": clouds.context_pointnet,
    "pointnet-aligned-context": lambda shape: clouds.aligned(clouds.context_pointnet(shape)),
    "pointnet": clouds.pointnet,
    "pointnet2": clouds.pointnet2,
    "dgcnn": clouds.dgcnn,
}
_MIXED_CHANNELS = 96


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
    return STAGES[name](spec.shape)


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

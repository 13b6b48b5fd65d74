"""A network as data: layers that refer to tensors by name. This is how a rebuilt checkpoint is stored and run."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.devices import constant


class Layer(NamedTuple):
    kind: str
    args: tuple[Any, ...] = ()
    name: str = ""  # the prefix of its tensors' names
    branches: tuple[tuple["Layer", ...], ...] = ()

    @classmethod
    def from_json(cls, stored: Any) -> "Layer":
        kind, args, name, branches = stored
        frozen = tuple(tuple(arg) if isinstance(arg, list) else arg for arg in args)
        return cls(kind, frozen, name, tuple(tuple(map(cls.from_json, branch)) for branch in branches))


Layers = tuple[Layer, ...]
Observer = Callable[[Tensor, Tensor, Tensor], None]  # a batch norm's input, running mean and running variance

_LUMINANCE = (0.299, 0.587, 0.114)  # as Pillow weighs red, green and blue

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "ReLU": F.relu,
    "Tanh": torch.tanh,
    "Sigmoid": torch.sigmoid,
    "ELU": F.elu,
    "GELU": F.gelu,
    "SiLU": F.silu,
    "SELU": F.selu,
    "Mish": F.mish,
    "ReLU6": F.relu6,
    "Softplus": F.softplus,
    "Hardswish": F.hardswish,
}


def _by_channel(values: tuple[float, ...], like: Tensor) -> Tensor:
    return constant(tuple(values), like.device, like.dtype).view(-1, 1, 1)


def _normalize(x: Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> Tensor:
    return (x - _by_channel(mean, x)) / _by_channel(std, x)


def _resize(x: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(x, (height, width), mode="bilinear", antialias=height < x.shape[2])


def _resize_bicubic(x: Tensor, height: int, width: int) -> Tensor:
    """With antialiasing, torch has Pillow's kernel. Bytes would be clipped too."""
    return F.interpolate(x, (height, width), mode="bicubic", antialias=True).clamp(0, 1)


def _window(x: Tensor, top: int, left: int, height: int, width: int, fill: tuple[float, ...]) -> Tensor:
    """A crop, with the colour `fill` wherever it reaches past the image."""
    if top >= 0 and left >= 0 and top + height <= x.shape[2] and left + width <= x.shape[3]:
        return x[:, :, top : top + height, left : left + width]
    colour = _by_channel(fill, x)
    return F.pad(x - colour, (-left, left + width - x.shape[3], -top, top + height - x.shape[2])) + colour


WITHOUT_WEIGHTS: dict[str, Callable[..., Tensor]] = {
    **ACTIVATIONS,
    "LeakyReLU": F.leaky_relu,
    "normalize": _normalize,
    "resize": _resize,
    "resize bicubic": _resize_bicubic,
    "window": _window,
    "grey": lambda x: (x * _by_channel(_LUMINANCE, x)).sum(dim=1, keepdim=True),
    "reverse channels": lambda x: x.flip(1),
    "pad": lambda x, pixels: F.pad(x, (pixels,) * 4),
    "repeat channel": lambda x, count: x.expand(-1, count, -1, -1),
    "channels last": lambda x: x.permute(0, 2, 3, 1),
    "max pool": lambda x, size, stride, padding, ceil: F.max_pool2d(x, size, stride, padding, ceil_mode=ceil),
    "average pool": lambda x, size, stride, padding, ceil: F.avg_pool2d(x, size, stride, padding, ceil),
    "average to": F.adaptive_avg_pool2d,
    "maximum to": F.adaptive_max_pool2d,
    "subsample": lambda x, stride: x[:, :, ::stride, ::stride],
    "zero channels": lambda x, before, after: F.pad(x, (0, 0, 0, 0, before, after)),
    "flatten": lambda x: x.flatten(1),
    "reshape": lambda x, *shape: x.reshape(-1, *shape),
    "two classes": lambda x: F.pad(x, (1, 0)),
}


def run_layers(
    layers: Layers,
    tensors: Mapping[str, Tensor],
    core: nn.Module | None,
    x: Tensor,
    observe: Observer | None = None,
    training: bool = False,
) -> Tensor:
    """`core` is the module that a layer of that kind stands for."""
    for kind, args, name, branches in layers:
        weight, bias = tensors.get(f"{name}.weight"), tensors.get(f"{name}.bias")
        if kind in ("sum", "concatenate"):
            first, second = (run_layers(branch, tensors, core, x, observe, training) for branch in branches)
            x = first + second if kind == "sum" else torch.cat([first, second], dim=1)
        elif kind == "batch norm":
            mean, variance = tensors[f"{name}.running_mean"], tensors[f"{name}.running_var"]
            if observe:
                observe(x, mean, variance)
            x = F.batch_norm(x, mean, variance, weight, bias, training, eps=args[0])
        elif kind == "group norm":
            x = F.group_norm(x, args[0], weight, bias)
        elif kind == "core" and core:
            x = core(x.contiguous())
        elif weight is None or kind in WITHOUT_WEIGHTS:
            x = WITHOUT_WEIGHTS[kind](x, *args)
        elif kind == "conv":
            stride, padding, dilation = args
            groups = x.shape[1] // weight.shape[1]
            x = F.conv2d(x, weight, bias, stride=stride, padding=padding, dilation=dilation, groups=groups)
        else:
            x = F.linear(x, weight, bias) if kind == "linear" else F.prelu(x, weight)
    return x


def walk(layers: Layers) -> Iterator[Layer]:
    for layer in layers:
        yield layer
        for branch in layer.branches:
            yield from walk(branch)


class Rebuilt(nn.Module):
    def __init__(self, layers: Layers, tensors: Mapping[str, Tensor], core: nn.Module | None) -> None:
        super().__init__()
        self.layers = layers
        self.core = core
        self.track_running_stats = True  # as on torch's own batch norm
        used = {layer.name for layer in walk(layers) if layer.name}
        self.names = [name for name in tensors if name.rpartition(".")[0] in used]
        self.values = nn.ParameterList(
            nn.Parameter(tensors[name], requires_grad="running_" not in name) for name in self.names
        )

    def tensors(self) -> dict[str, Tensor]:
        return dict(zip(self.names, self.values.parameters(), strict=True))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.core is not None:
            self.core.training = False  # Its layers train, but it returns no auxiliary outputs, as Inception would.
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        tensors = self.tensors()
        if not self.track_running_stats:
            tensors |= {name: tensor.clone() for name, tensor in tensors.items() if "running_" in name}
        return run_layers(self.layers, tensors, self.core, inputs, training=self.training)

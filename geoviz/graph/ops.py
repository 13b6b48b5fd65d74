"""The operations of a recorded graph. Each passes NaN on, as the operation that it stands for does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils._pytree import TreeSpec, tree_flatten


@dataclass(frozen=True, eq=False)
class Conv:
    weight: Tensor
    bias: Tensor | None
    geometry: tuple[Any, Any, Any, int]  # stride, padding, dilation, groups

    def __call__(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias, *self.geometry)


class FoldedConv:
    """A strided convolution, as one with stride 1 over each stride × stride block of pixels folded into channels.

    The gradient in an image's three channels alone leaves most of a vector register idle.
    """

    def __init__(self, conv: Conv, stride: int, padding: int) -> None:
        self.stride = stride
        self.padding = padding
        self.size = conv.weight.shape[2]
        self.bias = conv.bias
        zeros = -self.size % stride
        folded = F.pixel_unshuffle(F.pad(conv.weight, (0, zeros, 0, zeros)), stride)
        self.weight = folded.contiguous(memory_format=torch.channels_last)

    def __call__(self, x: Tensor) -> Tensor:
        folded = F.pixel_unshuffle(F.pad(x, (*self._margins(x.shape[3]), *self._margins(x.shape[2]))), self.stride)
        return F.conv2d(folded.contiguous(memory_format=torch.channels_last), self.weight, self.bias)

    def _margins(self, side: int) -> tuple[int, int]:
        outputs = (side + 2 * self.padding - self.size) // self.stride + 1
        blocks = outputs - 1 + self.weight.shape[2]
        return self.padding, blocks * self.stride - side - self.padding


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Tensor
    bias: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class WideDense:
    """`Dense` through oneDNN, with no gradient. torch's BLAS leaves AVX-512 unused on AMD's processors."""

    def __init__(self, dense: Dense) -> None:
        self._dense = dense

    @cached_property
    def _weights(self) -> tuple[Tensor, Tensor | None]:
        weight, bias = self._dense.weight, self._dense.bias
        return weight.to_mkldnn(), None if bias is None else bias.to_mkldnn()

    def __call__(self, x: Tensor) -> Tensor:
        return F.linear(x.to_mkldnn(), *self._weights).to_dense()


@dataclass(frozen=True, eq=False)
class Scale:
    """A factor and an offset for each channel: batch norm in eval mode, or input normalisation."""

    factor: Tensor
    offset: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        shape = (-1,) + (1,) * (x.dim() - 2)
        return torch.addcmul(self.offset.view(shape), x, self.factor.view(shape))


@dataclass(frozen=True)
class Relu:
    in_place: bool = False

    def __call__(self, x: Tensor) -> Tensor:
        return x.relu_() if self.in_place else x.relu()


@dataclass(frozen=True)
class Add:
    in_place: bool = False

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return x.add_(y) if self.in_place else x + y


@dataclass(frozen=True)
class TilePool:
    """Max pooling over square windows that don't overlap."""

    side: int

    def __call__(self, x: Tensor) -> Tensor:
        if x.requires_grad or self.side != 2:
            return F.max_pool2d(x, self.side)
        # With no gradient to route, there is no need for the indices that max_pool2d always finds.
        height, width = x.shape[2] // 2 * 2, x.shape[3] // 2 * 2
        rows = torch.maximum(x[:, :, 0:height:2], x[:, :, 1:height:2])
        return torch.maximum(rows[..., 0:width:2], rows[..., 1:width:2])


@dataclass(frozen=True)
class Reshape:
    shape: tuple[int, ...]  # of one row
    channels_last: bool = False  # Flatten in the order that memory already has.

    def __call__(self, x: Tensor) -> Tensor:
        return (x.permute(0, 2, 3, 1) if self.channels_last else x).reshape(-1, *self.shape)


@dataclass(frozen=True)
class Placeholder:
    """Stands for one of a node's inputs among the arguments of a `Call`."""

    index: int


@dataclass(frozen=True, eq=False)
class ForEachRow:
    """Stands for a constant that is repeated for each row of the batch, such as a transformer's class token."""

    row: Tensor


@dataclass(frozen=True, eq=False)
class Call:
    """Any other function, called as it was recorded."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @cached_property
    def _flattened(self) -> tuple[list[Any], TreeSpec]:
        return tree_flatten((self.args, self.kwargs))

    def __call__(self, *inputs: Tensor) -> Tensor:
        leaves, structure = self._flattened
        args, kwargs = structure.unflatten([_filled(leaf, inputs) for leaf in leaves])
        return self.function(*args, **kwargs)


def _filled(argument: Any, inputs: tuple[Tensor, ...]) -> Any:
    if isinstance(argument, Placeholder):
        return inputs[argument.index]
    if isinstance(argument, ForEachRow):
        return argument.row.expand(len(inputs[0]), *argument.row.shape)
    return argument

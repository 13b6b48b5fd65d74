"""Recognising the many spellings of a few operations."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from geoviz.graph.ops import Add, Call, Conv, Dense, Placeholder, Relu, Reshape, Scale, TilePool

Op = Callable[..., Tensor]
_RESHAPES = {"view", "reshape", "flatten", "squeeze", "unsqueeze", "unflatten"}


def known_op(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], x: Tensor, result: Tensor) -> Op | None:
    """The operation that a call amounts to, if it is one that we can rewrite. `x` is its first variable input."""
    if not (x.dtype == result.dtype == torch.float32 and x.dim() > 0):
        return None
    if result.shape[:1] != x.shape[:1]:
        # Windows or heads that become rows, or rows again. The recorded shape would hold the batch size.
        is_reshape = name in ("view", "reshape") and result.dim() > 0
        return Call(torch.reshape, (Placeholder(0), (-1, *result.shape[1:])), {}) if is_reshape else None
    if name in _RESHAPES:
        return Reshape(tuple(result.shape[1:]))
    if not args or args[0] != Placeholder(0) or name not in _READERS:
        return None
    try:
        return _READERS[name](x, *args[1:], **kwargs) if result.dim() == x.dim() > 1 else None
    except TypeError:
        return None


def _constant(*values: Any) -> bool:
    return not any(isinstance(value, Placeholder) for value in values)


def _conv(
    x: Tensor, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Op | None:
    return Conv(weight, bias, (stride, padding, dilation, groups)) if x.dim() == 4 and _constant(weight, bias) else None


def _linear(x: Tensor, weight: Any, bias: Any = None) -> Op | None:
    return Dense(weight, bias) if x.dim() <= 3 and _constant(weight, bias) and weight.dim() == 2 else None


def _batch_norm(
    x: Tensor, mean: Any, variance: Any, *, weight: Any, bias: Any, training: bool, momentum: float, eps: float
) -> Op | None:
    if training or not _constant(mean, variance, weight, bias):
        return None
    factor = (variance + eps).rsqrt() * (1 if weight is None else weight)
    return Scale(factor, (0 if bias is None else bias) - mean * factor)


def _max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Op | None:
    sides, gaps, spacings = (set(torch.tensor(each).flatten().tolist()) for each in (kernel_size, padding, dilation))
    sides |= set(torch.tensor(stride or kernel_size).flatten().tolist())
    tiles = x.dim() == 4 and len(sides) == 1 and gaps == {0} and spacings == {1} and not ceil_mode
    return TilePool(sides.pop()) if tiles else None


def _arithmetic(as_scale: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Callable[[Tensor, Any], Op | None]:
    def read(x: Tensor, other: Any) -> Op | None:
        if isinstance(other, Placeholder):
            return None
        value = torch.as_tensor(other).to(x)
        shape = (1,) * (x.dim() - value.dim()) + tuple(value.shape)
        if shape[0] != 1 or shape[1] not in (1, x.shape[1]) or any(side != 1 for side in shape[2:]):
            return None
        return Scale(*as_scale(value.flatten().expand(x.shape[1]).contiguous()))

    return read


def _add(x: Tensor, other: Any) -> Op | None:
    return Add() if other == Placeholder(1) else _arithmetic(lambda value: (torch.ones_like(value), value))(x, other)


_READERS: dict[str, Callable[..., Op | None]] = {
    "conv2d": _conv,
    "linear": _linear,
    "batch_norm": _batch_norm,
    "max_pool2d": _max_pool,
    "relu": lambda x, inplace=False: Relu(),
    "add": _add,
    "sub": _arithmetic(lambda value: (torch.ones_like(value), -value)),
    "mul": _arithmetic(lambda value: (value, torch.zeros_like(value))),
    "div": _arithmetic(lambda value: (1 / value, torch.zeros_like(value))),
}

"""ONNX's products, normalisations, reductions and the activations that take more than a line."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def matmul(a: Tensor, b: Tensor) -> Tensor:
    # The fast engine can rewrite a `linear`.
    return F.linear(a, b.T) if b.dim() == 2 else torch.matmul(a, b)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    rows = a.T if transA else a
    weight = b if transB else b.T
    if alpha != 1:
        weight = alpha * weight
    if c is None:
        return F.linear(rows, weight)
    if c.shape == weight.shape[:1]:
        return F.linear(rows, weight, c if beta == 1 else beta * c)
    return F.linear(rows, weight) + beta * c


def divide(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b) if a.is_floating_point() else torch.div(a, b, rounding_mode="trunc")


def power(x: Tensor, exponent: Tensor) -> Tensor:
    return torch.pow(x, exponent).to(x.dtype)


def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    if min is not None:
        x = x.clamp(min=min)
    return x if max is None else x.clamp(max=max)


def selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return gamma * F.elu(x, alpha)


def dropout(x: Tensor, ratio: float | None = None, training_mode: bool | None = None) -> Tensor:
    if training_mode:
        raise NotImplementedError("in training mode")
    return x


def softmax(function: Callable[[Tensor, int], Tensor], x: Tensor, *, axis: int = -1, to_the_end: int = 0) -> Tensor:
    """`to_the_end` takes all axes from `axis` on as one, as opsets before 13 do."""
    return function(x.flatten(axis), -1).reshape(x.shape) if to_the_end else function(x, axis)


def reduce(
    function: Callable[..., Tensor],
    x: Tensor,
    axes: list[int] | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    if not axes and noop_with_empty_axes:
        return x
    return function(x, dim=axes or list(range(x.dim())), keepdim=bool(keepdims))


def product(x: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    """torch's takes only one axis."""
    for axis in dim:
        x = x.prod(axis, keepdim=True)
    return x if keepdim else x.squeeze(dim)


def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    training_mode: int = 0,
) -> Tensor:
    if training_mode:
        raise NotImplementedError("in training mode")
    return F.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return group_norm(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon)


def group_norm(x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5) -> Tensor:
    repeats = x.shape[1] // len(scale)  # Before opset 21, a group's channels share a scale and a bias.
    return torch.group_norm(x, num_groups, scale.repeat_interleave(repeats), bias.repeat_interleave(repeats), epsilon)


def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5
) -> Tensor:
    scaled = F.layer_norm(x, x.shape[axis:], eps=epsilon) * scale
    return scaled if bias is None else scaled + bias


def local_response_norm(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Tensor:
    """torch's places a window of even size one channel earlier."""
    squares = F.pad(x.square().movedim(1, -1), ((size - 1) // 2, math.ceil((size - 1) / 2)))
    means = squares.unfold(-1, size, 1).mean(dim=-1).movedim(-1, 1)
    return x / (bias + alpha * means) ** beta

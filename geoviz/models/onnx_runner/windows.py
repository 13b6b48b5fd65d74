"""ONNX's convolutions and poolings. Unlike torch's, they may pad the two ends of an axis differently."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# By the number of spatial axes.
_CONV = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
_CONV_TRANSPOSE = {1: F.conv_transpose1d, 2: F.conv_transpose2d, 3: F.conv_transpose3d}
_MAX_POOL = {1: F.max_pool1d, 2: F.max_pool2d, 3: F.max_pool3d}
_AVERAGE_POOL = {1: F.avg_pool1d, 2: F.avg_pool2d, 3: F.avg_pool3d}


@dataclass(frozen=True)
class _Window:
    """Each list has a number for each spatial axis."""

    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    before: list[int]  # padding
    after: list[int]
    overhang: list[int]  # how far the last window reaches past the padding, when sizes are rounded up


def _window(
    x: Tensor,
    kernel_shape: Sequence[int],
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> _Window:
    rank = len(kernel_shape)
    strides = strides or [1] * rank
    dilations = dilations or [1] * rank
    if not pads or auto_pad == "VALID":
        pads = [0, 0] * rank
    before = pads[:rank]
    after = pads[rank:]
    overhang = [0] * rank
    for axis, (side, stride) in enumerate(zip(x.shape[2:], strides, strict=True)):
        span = (kernel_shape[axis] - 1) * dilations[axis] + 1
        if auto_pad.startswith("SAME"):
            total = max(0, (math.ceil(side / stride) - 1) * stride + span - side)
            before[axis] = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after[axis] = total - before[axis]
        elif ceil_mode:
            padded = before[axis] + side + after[axis]
            last_start = math.ceil((padded - span) / stride) * stride
            if last_start < before[axis] + side:
                overhang[axis] = last_start + span - padded
    return _Window(
        kernel=list(kernel_shape), strides=strides, dilations=dilations, before=before, after=after, overhang=overhang
    )


def _padded(x: Tensor, before: list[int], after: list[int], value: float = 0.0) -> Tensor:
    if not any(before + after):
        return x
    last_axis_first = reversed(list(zip(before, after, strict=True)))
    return F.pad(x, [amount for pair in last_axis_first for amount in pair], value=value)


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **geometry: Any,
) -> Tensor:
    window = _window(x, kernel_shape or weight.shape[2:], **geometry)
    padding = window.before
    if window.before != window.after:
        x = _padded(x, window.before, window.after)
        padding = [0] * len(padding)
    return _CONV[x.dim() - 2](
        x, weight, bias, stride=window.strides, padding=padding, dilation=window.dilations, groups=group
    )


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    **geometry: Any,
) -> Tensor:
    window = _window(x, kernel_shape or weight.shape[2:], **geometry)
    whole = _CONV_TRANSPOSE[x.dim() - 2](
        x,
        weight,
        bias,
        stride=window.strides,
        output_padding=output_padding or 0,
        groups=group,
        dilation=window.dilations,
    )
    return _padded(whole, [-amount for amount in window.before], [-amount for amount in window.after])


def max_pool(x: Tensor, **geometry: Any) -> Tensor:
    window = _window(x, **geometry)
    after = [padding + overhang for padding, overhang in zip(window.after, window.overhang, strict=True)]
    padded = _padded(x, window.before, after, -math.inf)
    return _MAX_POOL[x.dim() - 2](padded, window.kernel, stride=window.strides, dilation=window.dilations)


def average_pool(x: Tensor, *, count_include_pad: int = 0, **geometry: Any) -> Tensor:
    window = _window(x, **geometry)
    if max(window.dilations) > 1:
        raise NotImplementedError("with dilations")
    nothing = [0] * len(window.kernel)

    def averaged(values: Tensor, padding_value: float) -> Tensor:
        padded = _padded(_padded(values, window.before, window.after, padding_value), nothing, window.overhang)
        return _AVERAGE_POOL[x.dim() - 2](padded, window.kernel, window.strides)

    if not any(window.before + window.after + window.overhang):
        return averaged(x, 0)
    ones = torch.ones(1, 1, *x.shape[2:], dtype=x.dtype, device=x.device)
    share_counted = averaged(ones, count_include_pad)
    return averaged(x, 0) / share_counted

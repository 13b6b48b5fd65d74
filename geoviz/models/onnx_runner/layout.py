"""ONNX's operators that move values without changing them."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.devices import constant


def reshape(x: Tensor, shape: list[int], *, allowzero: int = 0) -> Tensor:
    return x.reshape([x.shape[axis] if side == 0 and not allowzero else side for axis, side in enumerate(shape)])


def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: Tensor, axes: list[int] | None = None) -> Tensor:
    return x.squeeze() if axes is None else x.squeeze(axes)


def unsqueeze(x: Tensor, axes: list[int] | int) -> Tensor:
    axes = axes if isinstance(axes, list) else [axes]
    rank = x.dim() + len(axes)
    for axis in sorted(axis % rank for axis in axes):
        x = x.unsqueeze(axis)
    return x


def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return x.permute(perm or list(reversed(range(x.dim()))))


def expand(x: Tensor, shape: list[int]) -> Tensor:
    return x.expand(np.broadcast_shapes(tuple(x.shape), tuple(shape)))


def _indexed(x: Tensor, axis: int, index: Tensor | slice) -> Tensor:
    earlier_axes = [slice(None)] * (axis % x.dim())
    return x[(*earlier_axes, index)]


def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    # With an axis more, since torch would read a single index back from the GPU.
    return _indexed(x, axis, indices.long()[None]).squeeze(axis % x.dim())


def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    if batch_dims:
        raise NotImplementedError("with batch_dims")
    return x[indices.unbind(-1)]


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    if reduction != "none":
        raise NotImplementedError("with a reduction")
    return x.index_put(indices.unbind(-1), updates)


def slice_(
    x: Tensor, starts: list[int], ends: list[int], axes: list[int] | None = None, steps: list[int] | None = None
) -> Tensor:
    for start, end, axis, step in zip(
        starts, ends, axes or range(len(starts)), steps or [1] * len(starts), strict=True
    ):
        kept = range(x.shape[axis])[start:end:step]
        if step > 0:
            x = _indexed(x, axis, slice(kept.start, kept.stop, step))
        else:  # torch has no negative steps.
            x = _indexed(x, axis, constant(tuple(kept), x.device, torch.long))
    return x


def split(x: Tensor, split: list[int] | None = None, *, axis: int = 0, num_outputs: int) -> tuple[Tensor, ...]:
    sizes = split or [math.ceil(x.shape[axis] / num_outputs)] * num_outputs
    # As slices, since a pass that calls `Tensor.split` can't be recorded.
    ends = np.cumsum(sizes).tolist()
    return tuple(_indexed(x, axis, slice(end - size, end)) for size, end in zip(sizes, ends, strict=True))


def pad(
    x: Tensor,
    pads: list[int],
    value: float | list[float] | None = None,
    axes: list[int] | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    axes = axes or list(range(x.dim()))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if before < 0 or after < 0:
            x = _indexed(x, axis, slice(max(0, -before), x.shape[axis] + min(0, after)))
        amounts = (max(0, before), max(0, after))
        if not any(amounts):
            continue
        if mode == "constant":
            later_axes = (0, 0) * (x.dim() - 1 - axis % x.dim())
            x = F.pad(x, later_axes + amounts, value=np.asarray(value or 0).item())
        else:
            sources = np.pad(np.arange(x.shape[axis]), amounts, mode)  # type: ignore[call-overload]
            x = _indexed(x, axis, constant(tuple(sources.tolist()), x.device, torch.long))
    return x


def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if mode == "DCR":
        x = x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return F.pixel_shuffle(x, blocksize)


def space_to_depth(x: Tensor, *, blocksize: int) -> Tensor:
    return F.pixel_unshuffle(x, blocksize).unflatten(1, (-1, blocksize**2)).transpose(1, 2).flatten(1, 2)

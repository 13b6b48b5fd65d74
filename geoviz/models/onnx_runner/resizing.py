"""ONNX's Resize, as one matrix of weights for each axis. torch's `interpolate` has only some of its modes."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]


@dataclass(frozen=True)
class _Method:
    """The operator's attributes, under ONNX's names."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    extrapolation_value: float = 0.0  # only for tf_crop_and_resize, which is refused


def resize(
    x: Tensor,
    roi: list[float] | None = None,
    scales: list[float] | None = None,
    sizes: list[int] | None = None,
    *,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Tensor:
    axes = axes or list(range(x.dim()))
    sides = [x.shape[axis] for axis in axes]
    if sizes:
        scales = [size / side for size, side in zip(sizes, sides, strict=True)]
        if keep_aspect_ratio_policy != "stretch":
            common = min(scales) if keep_aspect_ratio_policy == "not_larger" else max(scales)
            scales = [common] * len(axes)
            sizes = [math.floor(common * side + 0.5) for side in sides]
    elif scales:
        sizes = [math.floor(scale * side) for scale, side in zip(scales, sides, strict=True)]
    else:
        raise ValueError("it has neither scales nor sizes")
    method = _Method(**attributes)
    for axis, side, size, scale in zip(axes, sides, sizes, scales, strict=True):
        if scale != 1:
            weights = _weights_on(x.device, x.dtype, side, size, scale, method)
            x = (x.movedim(axis, -1) @ weights.T).movedim(-1, axis)
    return x


@lru_cache(maxsize=64)
def _weights_on(
    device: torch.device, dtype: torch.dtype, side: int, size: int, scale: float, method: _Method
) -> Tensor:
    with torch.inference_mode(False):  # A later pass may need gradients.
        return torch.tensor(_weights(side, size, scale, method), dtype=dtype, device=device)


def _weights(side: int, size: int, scale: float, method: _Method) -> Array:
    """Row i holds each input pixel's share in output pixel i."""
    centres = _centres(side, size, scale, method.coordinate_transformation_mode)
    if method.mode == "nearest":
        return np.eye(side)[_rounded(centres, method.nearest_mode).clip(0, side - 1).astype(int)]
    stretch = max(1, 1 / scale) if method.antialias else 1
    margin = 0 if method.exclude_outside else math.ceil(2 * stretch) + 1
    pixels = np.arange(-margin, side + margin)
    distances = np.abs(pixels - centres[:, None]) / stretch
    shares = _cubic(distances, method.cubic_coeff_a) if method.mode == "cubic" else (1 - distances).clip(min=0)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares @ np.eye(side)[pixels.clip(0, side - 1)]  # A pixel outside repeats the edge.


def _centres(side: int, size: int, scale: float, mode: str) -> Array:
    """Where each output pixel lies in the input."""
    pixels = np.arange(size, dtype=np.float64)
    half_pixel = (pixels + 0.5) / scale - 0.5
    match mode:
        case "half_pixel":
            return half_pixel
        case "pytorch_half_pixel":
            return half_pixel if size > 1 else pixels
        case "half_pixel_symmetric":
            return side / 2 * (1 - size / (scale * side)) + half_pixel
        case "align_corners":
            return pixels * (side - 1) / max(1, size - 1)
        case "asymmetric":
            return pixels / scale
    raise NotImplementedError(f"in the mode {mode}")


def _rounded(centres: Array, mode: str) -> Array:
    return {
        "round_prefer_floor": np.ceil(centres - 0.5),
        "round_prefer_ceil": np.floor(centres + 0.5),
        "floor": np.floor(centres),
        "ceil": np.ceil(centres),
    }[mode]


def _cubic(distance: Array, a: float) -> Array:
    """Keys's kernel."""
    near = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    far = a * (distance**3 - 5 * distance**2 + 8 * distance - 4)
    return np.select([distance <= 1, distance < 2], [near, far])

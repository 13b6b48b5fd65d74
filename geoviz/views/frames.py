"""Images and point clouds alike, as small pictures."""

import math

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from geoviz.data.dataset import InputSpec
from geoviz.data.pictures import thumbnails
from geoviz.transport.clouds import is_point_cloud

_TURN, _TILT = math.radians(35), math.radians(40)
_GROUND = (22, 27, 38)
_FAR, _NEAR = (30, 80, 140), (190, 230, 255)


def can_be_drawn(spec: InputSpec) -> bool:
    return spec.kind == "image" or is_point_cloud(spec)


def drawn(inputs: Tensor, side: int = 64) -> Tensor:
    """NCHW pictures of at most this side. Clouds share one scale, and are seen from a little above, with z up."""
    if inputs.dim() == 4:
        return thumbnails(inputs, side)
    clouds = inputs.detach().cpu().nan_to_num()
    x, y, z = (clouds / clouds.norm(dim=2).max().clamp(min=1e-12)).unbind(dim=2)
    right = x * math.cos(_TURN) - y * math.sin(_TURN)
    away = x * math.sin(_TURN) + y * math.cos(_TURN)
    up = z * math.cos(_TILT) + away * math.sin(_TILT)
    near = z * math.sin(_TILT) - away * math.cos(_TILT)
    return torch.stack([_dots(points, side) for points in torch.stack([right, -up, near], dim=2)])


def _dots(points: Tensor, side: int) -> Tensor:
    """From each point's place across, down and towards the eye, all from -1 to 1."""
    canvas = 2 * side  # and then halved, which smooths the dots
    picture = Image.new("RGB", (canvas, canvas), _GROUND)
    pen = ImageDraw.Draw(picture)
    radius = canvas / (40 if len(points) < 500 else 64) / 2
    for across, down, nearness in (0.5 + 0.48 * points[points[:, 2].argsort()]).tolist():
        colour = tuple(round(far + nearness * (near - far)) for far, near in zip(_FAR, _NEAR, strict=True))
        pen.circle((across * canvas, down * canvas), radius, fill=colour)
    return torch.from_numpy(np.array(picture.reduce(2))).permute(2, 0, 1) / 255

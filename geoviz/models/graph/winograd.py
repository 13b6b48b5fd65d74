"""Convolution on small feature maps by Winograd's minimal filtering, as five matrix products."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.models.graph.ops import Conv
from geoviz.models.graph.program import Graph

_TILE = 4  # outputs along each side of a tile
_POINTS = {3: (0, 1, -1, 2, -0.5), 5: (0, 1, -1, 2, -0.5, 0.5, -2)}  # by kernel size; these round the least
_WORTH_IT = 0.4  # of the direct method's multiplications, since small products run less efficiently
_MAX_WEIGHTS = 5_000_000


@dataclass(frozen=True, eq=False)
class WinogradConv:
    """Memory is laid out (y, x, row, channel), which later elementwise operations and layers like this one keep."""

    forward: Tensor  # (points x tiles, side), padding included
    weights: Tensor  # (points x tiles x points, channels in, channels out)
    bias: Tensor | None
    backward: Tensor  # (side of the output, points x tiles)
    points: int

    def __call__(self, x: Tensor) -> Tensor:
        rows, channels, side, _ = x.shape
        span, out_side = len(self.forward), len(self.backward)
        y = self.forward @ x.permute(2, 3, 0, 1).reshape(side, -1)
        y = torch.bmm(self.forward.expand(span, -1, -1), y.view(span, side, -1))
        y = torch.bmm(y.view(len(self.weights), -1, channels), self.weights)
        if self.bias is not None:
            # The value at the point 1 reaches every output of its tile with weight 1.
            y.view(self.points, -1, self.points, *y.shape[1:])[1, :, 1] += self.bias
        y = self.backward @ torch.bmm(self.backward.expand(span, -1, -1), y.view(span, span, -1)).view(span, -1)
        return y.view(out_side, out_side, rows, -1).permute(2, 3, 0, 1)


def use_winograd(graph: Graph) -> None:
    for node in graph.nodes[1:]:
        if isinstance(node.op, Conv):
            node.op = _converted(node.op, node.inputs[0].shape, node.shape) or node.op


def _converted(conv: Conv, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> WinogradConv | None:
    outputs, inputs, size, _ = conv.weight.shape
    stride, _, dilation, groups = conv.geometry
    side, out_side = shape[1], out_shape[1]
    plain = groups == 1 and all((torch.tensor(each) == 1).all() for each in (stride, dilation))
    if not (plain and size in _POINTS and (conv.weight.shape[3], shape[2], out_shape[2]) == (size, side, out_side)):
        return None
    points, tiles, padding = _TILE + size - 1, math.ceil(out_side / _TILE), (out_side - side + size - 1) // 2
    span = points * tiles
    work = span * (side * (side + span) * inputs + span * inputs * outputs + out_side * (span + out_side) * outputs)
    if work > _WORTH_IT * out_side**2 * conv.weight.numel() or span * points * inputs * outputs > _MAX_WEIGHTS:
        return None
    forward = torch.zeros(points, tiles, tiles * _TILE + size - 1)
    backward = torch.zeros(tiles * _TILE, points, tiles)
    for tile, first in enumerate(range(0, tiles * _TILE, _TILE)):
        forward[:, tile, first : first + points] = _evaluation(size, points).inverse().T
        backward[first : first + _TILE, :, tile] = _evaluation(size, _TILE).T
    weights = torch.einsum("ip,jq,kcpq->ijck", *[_evaluation(size, size)] * 2, conv.weight.double()).float()
    return WinogradConv(
        forward[:, :, padding : padding + side].reshape(span, side).contiguous(),
        weights[:, None].expand(-1, tiles, -1, -1, -1).reshape(-1, inputs, outputs).contiguous(),
        conv.bias,
        backward[:out_side].flatten(1),
        points,
    )


def _evaluation(size: int, terms: int) -> Tensor:
    """From a polynomial's coefficients to its values at the points, and at infinity."""
    powers = torch.tensor(_POINTS[size], dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([powers, torch.eye(terms, dtype=torch.float64)[-1:]])

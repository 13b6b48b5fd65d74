"""Convolution by Winograd's minimal filtering, which takes a quarter of the multiplications or fewer."""

import math
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.graph.kernel import GROUP, LANES, TILE, convolve

_POINTS = {3: (0, 1, -1, 2, -0.5), 5: (0, 1, -1, 2, -0.5, 0.5, -2)}  # by kernel size; these round the least
# Past this many pairs of channels the transformed weights outgrow the cache, and few tiles don't repay fetching them.
_CACHED_CHANNEL_PAIRS, _FEWEST_TILES = 256 * 256, 8


class WinogradConv:
    """With stride 1, on the CPU, for float32 maps of at least `LANES` channels on both sides."""

    def __init__(self, weight: Tensor, bias: Tensor | None, padding: int) -> None:
        self.weight = weight
        self.bias = bias
        self.padding = padding
        outputs, inputs, size, _ = weight.shape
        if min(inputs, outputs) < LANES:
            raise ValueError(f"The kernel would read out of bounds with fewer than {LANES} channels.")
        to_points = _evaluation(size, size)
        to_points = torch.kron(to_points, to_points)
        blocks = []  # One at a time stays in the cache.
        for first in range(0, outputs, LANES):
            filters = weight.narrow(0, min(first, outputs - LANES), LANES).permute(2, 3, 1, 0).reshape(size**2, -1)
            blocks.append((to_points @ filters.double()).float().view(-1, inputs, LANES))
        tables = (
            _evaluation(size, TILE + size - 1).inverse().T.flatten(),
            torch.stack(blocks, dim=1),  # (points², blocks of outputs, inputs, LANES)
            torch.zeros(outputs) if bias is None else bias,
            _evaluation(size, TILE).T.flatten(),
        )
        self._tables = [table.float().contiguous().numpy() for table in tables]

    def __call__(self, x: Tensor) -> Tensor:
        return _WithGradient.apply(x, self) if x.requires_grad else self.forward(x)

    def forward(self, x: Tensor) -> Tensor:
        outputs, inputs, size, _ = self.weight.shape
        if x.shape[1] != inputs:  # The kernel checks no index.
            raise RuntimeError(f"Expected {inputs} channels, not {x.shape[1]}.")
        height, width = (side + 2 * self.padding - size + 1 for side in x.shape[2:])
        if (
            inputs * outputs > _CACHED_CHANNEL_PAIRS
            and len(x) * tiles_in(height, width) < _FEWEST_TILES
            and self.padding >= 0
        ):
            return F.conv2d(x, self.weight, self.bias, padding=self.padding)
        shape = (len(x), outputs, math.ceil(height / TILE) * TILE, math.ceil(width / TILE) * TILE)
        result = torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)
        # The extra lanes keep the points from all falling into one set of the cache.
        scratch = x.new_zeros(3, (TILE + size - 1) ** 2, GROUP * max(inputs, outputs) + LANES)
        maps, results = (each.permute(0, 2, 3, 1).contiguous().numpy() for each in (x.detach(), result))
        convolve(maps, self.padding, *self._tables, scratch.numpy(), results)
        if shape[2:] == (height, width):
            return result
        return result[:, :, :height, :width].clone(memory_format=torch.channels_last)

    @staticmethod
    def rows_for_a_group(height: int, width: int) -> int:
        """How many maps of this size share one fetch of the weights."""
        return math.ceil(GROUP / tiles_in(height, width))

    @cached_property
    def transposed(self) -> "WinogradConv":
        weight = self.weight.transpose(0, 1).flip(2, 3).contiguous(memory_format=torch.channels_last)
        return WinogradConv(weight, None, self.weight.shape[2] - 1 - self.padding)


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, conv: WinogradConv) -> Tensor:
        context.conv = conv
        return conv.forward(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.conv.transposed(gradients[0]), None


def tiles_in(height: int, width: int) -> int:
    return math.ceil(height / TILE) * math.ceil(width / TILE)


def _evaluation(size: int, terms: int) -> Tensor:
    """From a polynomial's coefficients to its values at the points, and at infinity."""
    powers = torch.tensor(_POINTS[size], dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([powers, torch.eye(terms, dtype=torch.float64)[-1:]])

"""Tracking each class pair's worst position from the losses of a few samples at a time."""

import torch
from torch import Tensor

_DECAY = 0.9  # of the running sums, at each observation
_POOLED_WEIGHT = 2.0  # All pairs together count as this many samples of each, which guides pairs rarely seen.


class WorstT:
    """A running sum of the loss at each candidate t, for each ordered pair of classes."""

    def __init__(self, grid: Tensor, classes: int) -> None:
        self.grid = grid
        self.sums = grid.new_zeros(classes, classes, len(grid))
        self.pooled = grid.new_zeros(len(grid))

    def observe(self, near: Tensor, far: Tensor, losses: Tensor) -> None:
        """`losses` has a row for each t and a column for each sample."""
        losses = losses.nan_to_num(0, 0, 0)
        self.sums.mul_(_DECAY).index_put_((near, far), losses.T, accumulate=True)
        self.pooled.lerp_(losses.mean(dim=1), 1 - _DECAY)

    def __call__(self, near: Tensor, far: Tensor) -> Tensor:
        return self.grid[torch.add(self.sums[near, far], self.pooled, alpha=_POOLED_WEIGHT).argmax(dim=1)]

    def state(self) -> dict[str, Tensor]:
        return {"sums": self.sums, "pooled": self.pooled}

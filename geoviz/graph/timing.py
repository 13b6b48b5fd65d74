"""Choosing between two kernels for a layer by timing both."""

import math
import time
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor

from geoviz.graph.known_ops import Op
from geoviz.graph.program import Node
from geoviz.graph.threads import on_batch_threads

_RUNS = 4  # The first warms up.
_CLEARLY_LESS = 0.85  # A short timing can't tell closer ones apart.


class KernelTimer:
    """For batches of this many rows. Layers of the same shapes are timed once."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._rival_wins: dict[object, bool] = {}

    def __call__(self, node: Node, usual: Op, rival: Op) -> Op:
        shape = node.inputs[0].shape
        key = (type(usual), shape, node.shape)
        if key not in self._rival_wins:
            inputs = torch.ones(self._rows, *shape)
            if inputs.dim() == 4:
                inputs = inputs.contiguous(memory_format=torch.channels_last)
            # On a thread like those that will run it.
            ((usual_seconds, rival_seconds),) = on_batch_threads([partial(_best_seconds, [usual, rival], inputs)])
            self._rival_wins[key] = rival_seconds < _CLEARLY_LESS * usual_seconds
        return rival if self._rival_wins[key] else usual


def _best_seconds(kernels: list[Op], inputs: Tensor) -> list[float]:
    """They take turns, so that a busy moment slows all alike."""
    best = [math.inf] * len(kernels)
    for _ in range(_RUNS):
        for index, kernel in enumerate(kernels):
            started = time.perf_counter()
            with suppress(Exception):  # One that fails is never the faster.
                kernel(inputs)
                best[index] = min(best[index], time.perf_counter() - started)
    return best

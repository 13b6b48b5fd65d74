"""Sizing batches for a device's memory, and going on with smaller ones when it runs out."""

import math
from collections.abc import Callable

import torch

from geoviz.errors import is_out_of_memory


def gpu_memory(device: torch.device) -> int:
    """In bytes. The total and not what is free, so that batches, and with them results, repeat."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return torch.get_device_module(device).get_device_properties(device).total_memory


class BatchLimit:
    """The most rows that go through a model at once. It halves for good whenever memory runs out."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def run[T](self, work: Callable[[], T]) -> T:
        """`work` reads `rows`, and must be safe to begin again."""
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if self.rows == 1 or not is_out_of_memory(error):
                    raise
            # Outside the handler, where the traceback no longer holds the failed pass's tensors.
            self.rows = math.ceil(self.rows / 2)

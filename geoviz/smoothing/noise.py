"""Reproducible noise. Draw number i of a group is the same whatever the batch size, the protocol or a resume."""

import math

import torch
from torch import Tensor

from geoviz.devices import mixed_seed

_LARGEST_GROUP = 32
_FEWEST_GROUPS = 4


def group_count(images: int) -> int:
    """Images of a group share their noise. Even a small table has several groups, so no one draw can carry it."""
    return max(math.ceil(images / _LARGEST_GROUP), min(images, _FEWEST_GROUPS))


class Noise:
    """A stream of N(0, σ²) inputs for each group, numbered by all integers. Negative numbers choose the class."""

    def __init__(self, shape: tuple[int, ...], sigma: float, seed: int, groups: int, device: torch.device) -> None:
        self.shape = shape
        self.sigma = sigma
        self.groups = groups
        self.device = device
        # A GPU pays for each call, so its blocks are longer. Blocks of another length must not reuse a seed, or a
        # resumed run could count one draw twice.
        on_cpu = device.type == "cpu"
        self.block = max(1, min(64 if on_cpu else 2048, 2**20 // math.prod(shape)))
        self._first_seed = mixed_seed(seed) if on_cpu else mixed_seed(seed, 1)

    def __call__(self, group: int, start: int, stop: int) -> Tensor:
        first = start // self.block
        end = math.ceil(stop / self.block)
        blocks = torch.empty(end - first, self.block, *self.shape, device=self.device)
        generator = torch.Generator(self.device)
        for number, block in enumerate(blocks, start=first):
            # Counted, not hashed: the CPU generator keeps 32 bits of a seed, so hashes could repeat a block.
            generator.manual_seed((self._first_seed + number * self.groups + group) % 2**63)
            block.normal_(0, self.sigma, generator=generator)
        return blocks.flatten(0, 1)[start - first * self.block : stop - first * self.block]

"""The noise. Draw number i of a group is the same whatever the batch size, the protocol or a resume."""

import hashlib
import math
import secrets

import numpy as np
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
        for number, block in enumerate(blocks, start=first):
            self._fill(block, number * self.groups + group)
        return blocks.flatten(0, 1)[start - first * self.block : stop - first * self.block]

    def _fill(self, block: Tensor, number: int) -> None:
        # Counted, not hashed: the CPU generator keeps 32 bits of a seed, so hashes could repeat a block.
        generator = torch.Generator(self.device).manual_seed((self._first_seed + number) % 2**63)
        block.normal_(0, self.sigma, generator=generator)


class SecretNoise(Noise):
    """Noise that follows from no seed, only from a 256-bit key that the operating system draws for this object."""

    def __init__(self, shape: tuple[int, ...], sigma: float, seed: int, groups: int, device: torch.device) -> None:
        super().__init__(shape, sigma, seed, groups, device)
        self._key = secrets.token_bytes(32)

    def _fill(self, block: Tensor, number: int) -> None:
        entropy = int.from_bytes(hashlib.blake2b(str(number).encode(), key=self._key, digest_size=16).digest())
        if block.is_cpu:
            # torch's CPU generator has only 2³² streams, few enough to try them all. NumPy's takes all 128 bits.
            values = np.random.default_rng(entropy).standard_normal(block.shape, dtype=np.float32)
            torch.mul(torch.from_numpy(values), self.sigma, out=block)
        else:
            block.normal_(0, self.sigma, generator=torch.Generator(self.device).manual_seed(entropy % 2**64))

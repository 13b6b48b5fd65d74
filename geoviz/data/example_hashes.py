"""Knowing an example by its content, whatever file it comes in."""

import base64
import hashlib

import numpy as np
import torch
from torch import Tensor

_HASH_BYTES = 8


def example_hashes(inputs: Tensor) -> bytes:
    """Images count by their 8-bit pixels, so that floats and bytes of one picture agree."""
    hashes = []
    for batch in inputs.split(1024):
        if batch.dim() == 4 and batch.dtype != torch.uint8:
            batch = batch.mul(255).round().byte()
        for row in batch.cpu().contiguous().flatten(1).numpy():
            hashes.append(hashlib.sha256(row).digest()[:_HASH_BYTES])
    return b"".join(hashes)


def are_among(inputs: Tensor, hashes: bytes) -> Tensor:
    own = np.frombuffer(example_hashes(inputs), np.uint64)
    return torch.from_numpy(np.isin(own, np.frombuffer(hashes, np.uint64)))


def as_text(hashes: bytes) -> str:
    return base64.b64encode(hashes).decode()


def from_text(text: str) -> bytes:
    hashes = base64.b64decode(text)
    if len(hashes) % _HASH_BYTES:
        raise ValueError("the hashes are cut short")
    return hashes

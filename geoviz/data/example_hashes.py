"""Knowing an example by its content, whatever file it comes in."""

import base64
import hashlib

import numpy as np
import torch
from torch import Tensor

from geoviz.data.dataset import Split
from geoviz.data.files.listing import File
from geoviz.data.image_files import FileSplit

_HASH_BYTES = 8
_LENGTH_BYTES = 3  # A file's hash starts with its length, which is known without reading it.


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
    return _are_in(example_hashes(inputs), hashes)


def hashes_of(split: Split) -> bytes:
    """Of its pixels, unless it is too large to hold; and of its files, if a transform decodes them."""
    hashes = b""
    if split.fits_in_memory or not _is_transformed(split):
        hashes += _pixel_hashes(split)
    if isinstance(split, FileSplit) and _is_transformed(split):
        hashes += b"".join(map(_file_hash, split.files))
    return hashes


def rows_among(split: Split, hashes: bytes) -> Tensor:
    """Which examples have one of the hashes. Of transformed files, only those of a known length are read."""
    if isinstance(split, FileSplit) and _is_transformed(split):
        known = {hashes[start : start + _HASH_BYTES] for start in range(0, len(hashes), _HASH_BYTES)}
        lengths = {each[:_LENGTH_BYTES] for each in known}
        return torch.tensor([_length_of(file) in lengths and _file_hash(file) in known for file in split.files])
    return _are_in(_pixel_hashes(split), hashes)


def _pixel_hashes(split: Split) -> bytes:
    return b"".join(map(example_hashes, split.batches()))


def _are_in(own: bytes, hashes: bytes) -> Tensor:
    return torch.from_numpy(np.isin(np.frombuffer(own, np.uint64), np.frombuffer(hashes, np.uint64)))


def _is_transformed(split: Split) -> bool:
    return isinstance(split, FileSplit) and split.folder.decoder.transform is not None


def _length_of(file: File) -> bytes:
    return file.size.to_bytes(8, "little")[:_LENGTH_BYTES]


def _file_hash(file: File) -> bytes:
    return (_length_of(file) + hashlib.sha256(file.read()).digest())[:_HASH_BYTES]


def as_text(hashes: bytes) -> str:
    return base64.b64encode(hashes).decode()


def from_text(text: str) -> bytes:
    hashes = base64.b64decode(text)
    if len(hashes) % _HASH_BYTES:
        raise ValueError("the hashes are cut short")
    return hashes

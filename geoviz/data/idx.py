"""MNIST's idx files. Read here because importing torchvision takes longer than reading them."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import torch

from geoviz.data.dataset import NamedSetFiles, Split
from geoviz.errors import UserError

FILES = tuple(f"{split}-{part}-ubyte" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1"))
WANTED = ", ".join(f"{name}.gz" for name in FILES)


def locate(folder: Path) -> list[Path] | None:
    """The four files, each unpacked or gzipped; None if one is missing."""
    paths = [folder / name if (folder / name).is_file() else folder / f"{name}.gz" for name in FILES]
    return paths if all(path.is_file() for path in paths) else None


def read(paths: list[Path]) -> NamedSetFiles:
    train_images, train_labels, test_images, test_labels = map(_read, paths)
    if len(train_images) != len(train_labels) or len(test_images) != len(test_labels):
        raise UserError(f"The images and labels in {paths[0].parent} differ in number. Download the files again.")
    return NamedSetFiles(
        Split(train_images[:, None], train_labels.long()), Split(test_images[:, None], test_labels.long())
    )


def _read(path: Path) -> torch.Tensor:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape).copy())
    except (ValueError, IndexError, EOFError, gzip.BadGzipFile, zlib.error):
        raise UserError(f"{path} is damaged or cut short. Delete it and download it again.") from None

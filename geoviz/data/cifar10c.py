"""Hendrycks and Dietterich's CIFAR-10-C, from a folder of its own files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from geoviz.data.dataset import Split, evenly_spaced
from geoviz.errors import UserError

FOLDER = "CIFAR-10-C"
SEVERITIES = 5
EXTRAS = ("gaussian_blur", "saturate", "spatter", "speckle_noise")  # for validation; the benchmark has the other 15


def corrupted_splits(folder: Path, limit: int | None) -> Iterator[tuple[str, int, Split]]:
    """Each corruption's name, a severity from 1, and evenly spaced images of it."""
    files = {path.stem.lower(): path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == ".npy"}
    if "labels" not in files or len(files) < 2:
        raise UserError(f"{folder} is not CIFAR-10-C. It must hold that set's labels.npy, fog.npy and so on.")
    labels = _mapped(files.pop("labels")).reshape(-1)
    for name, path in files.items():
        images = _mapped(path)
        if images.shape != (len(labels), 32, 32, 3) or images.dtype != np.uint8 or len(labels) % SEVERITIES:
            raise UserError(f"{path} doesn't hold five severities of 32x32 images, one a label. Download it again.")
        each = len(labels) // SEVERITIES
        for severity in range(SEVERITIES):
            rows = evenly_spaced(each, limit).numpy() + severity * each
            yield name, severity + 1, Split(torch.tensor(images[rows]).movedim(3, 1), torch.tensor(labels[rows]).long())


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (ValueError, EOFError):
        raise UserError(f"{path} is not a whole array. Download it again.") from None


def benchmark_mean(accuracies: dict[str, list[float]]) -> float:
    """Over the benchmark's corruptions, or over the extra ones if there are no others."""
    benchmark = [each for name, each in accuracies.items() if name not in EXTRAS]
    return float(np.mean(benchmark or list(accuracies.values())))

"""CIFAR-10's batches. They are pickles, so they are read without running any of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoviz import inert_pickle
from geoviz.data.dataset import NamedSetFiles, Split
from geoviz.errors import UserError

FILES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
WANTED = ", ".join(FILES)


def locate(folder: Path, files: tuple[str, ...] = FILES) -> list[Path] | None:
    paths = [folder / name for name in files]
    return paths if all(path.is_file() for path in paths) else None


def read(paths: list[Path]) -> NamedSetFiles:
    *train, test = map(read_batch, paths)
    return NamedSetFiles(
        Split(torch.cat([each.stored for each in train]), torch.cat([each.labels for each in train])), test
    )


@contextmanager
def unpickled(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            yield {text(key): value for key, value in inert_pickle.load(file).items()}
    except Exception:  # Damaged bytes can fail in any way.
        raise UserError(f"{path} is damaged or cut short. Delete it and download it again.") from None


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def read_batch(path: Path, labels: str = "labels") -> Split:
    with unpickled(path) as batch:
        array = batch["data"]
        raw: Any = array.state[-1] if array.state else array.args[0]  # An array's bytes, by the pickle's protocol.
        pixels = np.frombuffer(raw.encode("latin1") if isinstance(raw, str) else raw, np.uint8)
        return Split(torch.tensor(pixels).view(len(batch[labels]), 3, 32, 32), torch.tensor(batch[labels]))

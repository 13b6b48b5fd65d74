"""CIFAR-10's batches. They are pickles, so they are read without running any of them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoviz import inert_pickle
from geoviz.data.dataset import Split
from geoviz.errors import UserError

FILES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")


def locate(folder: Path) -> list[Path] | None:
    paths = [folder / name for name in FILES]
    return paths if all(path.is_file() for path in paths) else None


def read_splits(paths: list[Path]) -> tuple[Split, Split]:
    *train, test = map(_read, paths)
    return Split(torch.cat([each.stored for each in train]), torch.cat([each.labels for each in train])), test


def _read(path: Path) -> Split:
    try:
        with path.open("rb") as file:
            batch = {
                key.decode() if isinstance(key, bytes) else key: value for key, value in inert_pickle.load(file).items()
            }
        array = batch["data"]
        raw: Any = array.state[-1] if array.state else array.args[0]  # An array's bytes, by the pickle's protocol.
        pixels = np.frombuffer(raw.encode("latin1") if isinstance(raw, str) else raw, np.uint8)
        return Split(torch.tensor(pixels).view(len(batch["labels"]), 3, 32, 32), torch.tensor(batch["labels"]))
    except Exception:  # Damaged bytes can fail in any way.
        raise UserError(f"{path} is damaged or cut short. Delete it and download it again.") from None

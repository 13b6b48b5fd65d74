"""From a data set's name to its tensors. Loading never downloads."""

import numpy as np
import torch

from geoviz.data import idx
from geoviz.data.catalog import CATALOG, SAMPLE
from geoviz.data.dataset import Dataset, Split
from geoviz.data.download import raw_folder, where_to_put
from geoviz.errors import UserError, unknown
from geoviz.paths import ASSETS


def needs_download(name: str) -> bool:
    return name in CATALOG and name != SAMPLE and idx.locate(raw_folder(name)) is None


def load_dataset(name: str = SAMPLE) -> Dataset:
    if name not in CATALOG:
        raise unknown("data set", name, CATALOG)
    entry = CATALOG[name]
    if name == SAMPLE:
        with np.load(ASSETS / "mnist-sample.npz") as arrays:
            train, test = (
                Split(torch.from_numpy(arrays[f"x_{part}"])[:, None], torch.from_numpy(arrays[f"y_{part}"]).long())
                for part in ("train", "test")
            )
    elif paths := idx.locate(raw_folder(name)):
        train, test = idx.read_splits(paths)
    else:
        raise UserError(f"{entry.title} is not on this machine. Run `geoviz download {name}`, or {where_to_put(name)}.")
    return Dataset(name, entry.title, entry.class_names, train, test, entry.family)

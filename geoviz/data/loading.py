"""From a data set's name or path to its tensors. Loading never downloads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from geoviz.data import planar, solids
from geoviz.data.catalog import CATALOG, SAMPLE, SAMPLES, SOLIDS, SPIRALS, NamedSet
from geoviz.data.classes import WHOLE_NUMBER
from geoviz.data.dataset import Dataset, NamedSetFiles, Split
from geoviz.data.download import raw_folder, reader_of, where_to_put
from geoviz.data.files import label_table
from geoviz.data.files.arrays import dataset_from
from geoviz.data.files.csv_table import read_csv
from geoviz.data.files.folders import read_folder
from geoviz.data.files.listing import File
from geoviz.data.files.npz import read_npz
from geoviz.data.files.tabled_images import read_beside_table
from geoviz.data.names import existing_name
from geoviz.errors import UserError
from geoviz.paths import ASSETS, data_folder

_GENERATORS = {SOLIDS: solids.generate, SPIRALS: planar.spirals}


def needs_download(name: str) -> bool:
    if name not in CATALOG or not CATALOG[name].reader:
        return False
    return reader_of(name).locate(raw_folder(name)) is None and not (data_folder() / f"{name}.npz").is_file()


def name_at_hand(name: str) -> str:
    """Without full MNIST or CIFAR-10, its sample stands in."""
    return SAMPLES[name] if name in SAMPLES and needs_download(name) else name


def load_dataset(source: str | Path = SAMPLE) -> Dataset:
    """A named set, a file in the data folder, or a path."""
    name = existing_name(str(source))
    if name not in CATALOG:
        path = data_folder() / name
        data = _from_file(name, path)
        namesake = next((entry for entry in CATALOG.values() if entry.folder and entry.folder == path.name), None)
        return _marked_if_subset(data, namesake) if namesake else data
    entry = CATALOG[name]
    stand_in = data_folder() / f"{name}.npz"
    if not entry.reader:
        train, test, names = _GENERATORS[name]() if name in _GENERATORS else _sample(name)
    elif stand_in.is_file():
        data = _with_catalog_names(_from_file(name, stand_in), entry)
        data = _marked_if_subset(replace(data, title=entry.title, flips=entry.flips), entry)
        return replace(data, title=f"{data.title} ({stand_in.name})")
    elif paths := reader_of(name).locate(raw_folder(name)):
        train, test, names = reader_of(name).read(paths)
    else:
        raise UserError(f"{entry.title} is not on this machine. Run `geoviz download {name}`, or {where_to_put(name)}.")
    data = Dataset(
        name=name,
        title=entry.title,
        class_names=names or entry.class_names,
        train=train,
        test=test,
        family=entry.family,
        flips=entry.flips,
    )
    return _marked_if_subset(data, entry)


def _with_catalog_names(data: Dataset, entry: NamedSet) -> Dataset:
    """Numbered labels take the set's names by their values. A file's own names stay."""
    numbered = data.ordered_by == "labels" and all(WHOLE_NUMBER.fullmatch(name) for name in data.class_names)
    if not numbered or not entry.class_names:
        return data
    values = torch.tensor([int(name) for name in data.class_names])
    if values.min() < 0 or values.max() >= len(entry.class_names):
        raise UserError(
            f"{data.title} has labels from {values.min()} to {values.max()}, but those of {entry.title} run from 0 to "
            f"{len(entry.class_names) - 1}. Number them so, or rename the file and give it as the data."
        )
    train, test = (Split(split.stored, values[split.labels]) for split in (data.train, data.test))
    return replace(data, class_names=entry.class_names, train=train, test=test, ordered_by="list")


def _marked_if_subset(data: Dataset, entry: NamedSet) -> Dataset:
    """A smaller copy must never pass as the published set."""
    if data.undivided:
        is_whole = len(data.test) >= entry.train_size + entry.test_size
        held = f"{len(data.test):,} examples"
    else:
        is_whole = len(data.train) >= entry.train_size and len(data.test) >= entry.test_size
        held = f"{len(data.train):,} training and {len(data.test):,} test examples"
    if is_whole:
        return data
    note = (
        f"This is a subset of {entry.title}: it has {held}, "
        f"and the whole set has {entry.train_size:,} for training and {entry.test_size:,} for testing."
    )
    return replace(data, title=f"{data.title} subset", notes=(*data.notes, note))


def _sample(name: str) -> NamedSetFiles:
    shape = CATALOG[name].shape
    with np.load(ASSETS / f"{name}.npz") as arrays:
        train, test = (
            Split(torch.from_numpy(arrays[f"x_{part}"]).view(-1, *shape), torch.from_numpy(arrays[f"y_{part}"]).long())
            for part in ("train", "test")
        )
    return NamedSetFiles(train, test)


def _from_file(name: str, path: Path) -> Dataset:
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix == ".zip":
            return read_folder(name, path)
        if suffix == ".npz":
            return dataset_from(name, path.name, read_npz(path))
        if suffix in label_table.SUFFIXES:
            if label_table.names_images(File.on_disk(path.name, str(path))):
                return read_beside_table(name, path)
            return dataset_from(name, path.name, read_csv(path))
        raise UserError("Data is an .npz, a .csv, or a folder or .zip of images. For one image, give its folder.")
    except UserError as error:
        raise UserError(f"{path.name} can't be read. {error}") from None

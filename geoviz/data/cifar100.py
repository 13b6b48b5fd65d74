"""CIFAR-100's files, with its 100 fine classes."""

from pathlib import Path

from geoviz.data import cifar
from geoviz.data.dataset import NamedSetFiles

FILES = ("train", "test", "meta")
WANTED = ", ".join(FILES)


def locate(folder: Path) -> list[Path] | None:
    return cifar.locate(folder, FILES)


def read(paths: list[Path]) -> NamedSetFiles:
    with cifar.unpickled(paths[2]) as meta:
        names = tuple(map(cifar.text, meta["fine_label_names"]))
    return NamedSetFiles(cifar.read_batch(paths[0], "fine_labels"), cifar.read_batch(paths[1], "fine_labels"), names)

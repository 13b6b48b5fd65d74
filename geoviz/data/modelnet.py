"""ModelNet10's meshes, sampled into clouds."""

from pathlib import Path

from geoviz.data.cache import cached
from geoviz.data.dataset import Contents
from geoviz.data.files.arrays import dataset_from
from geoviz.data.files.folders import read_folder

WANTED = "a folder for each class, with train/ and test/ folders of .off files,"


def locate(folder: Path) -> list[Path] | None:
    return [folder] if next(folder.glob("*/test/*.off"), None) else None


def read(paths: list[Path]) -> Contents:
    def sampled() -> Contents:
        data = dataset_from("", "", read_folder(paths[0]))
        return Contents(data.train, data.test, data.class_names)

    return cached(paths[0], sampled)

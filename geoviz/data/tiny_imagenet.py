"""Tiny ImageNet's folder. Its test images have no labels, so its validation images are the test set."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch

from geoviz.data.cache import cached
from geoviz.data.dataset import Contents, Split
from geoviz.data.files.folders import fitted, open_image
from geoviz.errors import UserError

WANTED = "wnids.txt, words.txt, train/ and val/"


def locate(folder: Path) -> list[Path] | None:
    paths = [folder / "wnids.txt", folder / "words.txt", folder / "val" / "val_annotations.txt"]
    return paths if all(path.is_file() for path in paths) else None


def read(paths: list[Path]) -> Contents:
    return cached(paths[0].parent, lambda: _decoded(paths))


def _decoded(paths: list[Path]) -> Contents:
    folder = paths[0].parent
    ids, words, annotations = ([row.split("\t") for row in p.read_text("utf-8").splitlines() if row] for p in paths)
    classes = {wnid: label for label, wnid in enumerate(sorted(row[0] for row in ids))}
    train = [(path, wnid) for wnid in classes for path in sorted((folder / "train" / wnid).rglob("[!.]*.JPEG"))]
    # Many people have sorted the validation images into a folder for each class.
    found = {path.name: path for path in (folder / "val").rglob("*.JPEG")}
    try:
        test, meanings = [(found[row[0]], row[1]) for row in annotations], {row[0]: row[1] for row in words}
        names = {wnid: meanings[wnid].split(",")[0] for wnid in classes}
        first, second = (_split([p for p, _ in part], [classes[wnid] for _, wnid in part]) for part in (train, test))
    except (KeyError, IndexError) as error:
        raise UserError(f"{folder} is not whole: it lacks {error}. Delete it and download it again.") from None
    uses = Counter(names.values())
    return Contents(first, second, tuple(name if uses[name] == 1 else f"{name} {wnid}" for wnid, name in names.items()))


def _split(paths: list[Path], labels: list[int]) -> Split:
    if not paths:
        raise KeyError("images")
    images = np.empty((len(paths), 3, 64, 64), np.uint8)
    for image, path in zip(images, paths, strict=True):
        image[:] = fitted(open_image(path.read_bytes(), str(path)), (64, 64)).transpose(2, 0, 1)
    return Split(torch.from_numpy(images), torch.tensor(labels))

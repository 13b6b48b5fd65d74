"""Tiny ImageNet's folder. Its test images have no labels, so its validation images are the test set."""

from collections import Counter
from pathlib import Path

import torch

from geoviz.data.cache import cached
from geoviz.data.dataset import NamedSetFiles, Split
from geoviz.data.files.images import read_images
from geoviz.data.files.listing import File
from geoviz.errors import UserError
from geoviz.wording import listed

WANTED = "wnids.txt, words.txt, train/ and val/"
Labelled = list[tuple[Path, int]]


def locate(folder: Path) -> list[Path] | None:
    paths = [folder / "wnids.txt", folder / "words.txt", folder / "val" / "val_annotations.txt"]
    return paths if all(path.is_file() for path in paths) else None


def read(paths: list[Path]) -> NamedSetFiles:
    return cached(paths[0].parent, lambda: _decoded(paths[0].parent))


def _decoded(folder: Path) -> NamedSetFiles:
    wnids = sorted(row[0] for row in _rows(folder / "wnids.txt"))
    names = _class_names(folder, wnids)
    train = _training_images(folder, wnids)
    test = _validation_images(folder, wnids)
    return NamedSetFiles(_split(train), _split(test), names)


def _rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").splitlines() if line]


def _not_whole(folder: Path, problem: str) -> UserError:
    return UserError(f"{folder} is not whole: {problem}. Delete it and download it again.")


def _class_names(folder: Path, wnids: list[str]) -> tuple[str, ...]:
    """Each class's first synonym, with its id where two classes share one."""
    words = {row[0]: row[1].split(",")[0] for row in _rows(folder / "words.txt") if len(row) > 1}
    if unnamed := [wnid for wnid in wnids if wnid not in words]:
        raise _not_whole(folder, f"words.txt lacks {listed(unnamed)}")
    uses = Counter(words[wnid] for wnid in wnids)
    return tuple(words[wnid] if uses[words[wnid]] == 1 else f"{words[wnid]} {wnid}" for wnid in wnids)


def _training_images(folder: Path, wnids: list[str]) -> Labelled:
    """A smaller copy is consistent if its classes are of one size, and have all that their files of boxes list."""
    images = {wnid: sorted((folder / "train" / wnid).rglob("[!.]*.JPEG")) for wnid in wnids}
    largest = max(map(len, images.values()), default=0)
    if largest == 0:
        raise _not_whole(folder, "it has no training images")
    if short := [wnid for wnid in wnids if len(images[wnid]) < largest]:
        raise _not_whole(folder, f"train/ has fewer than {largest} images of {listed(short)}")
    for wnid in wnids:
        boxes = folder / "train" / wnid / f"{wnid}_boxes.txt"
        expected = {row[0] for row in _rows(boxes)} if boxes.is_file() else set()
        if missing := sorted(expected - {path.name for path in images[wnid]}):
            raise _not_whole(folder, f"it lacks {listed(missing)}")
    return [(path, label) for label, wnid in enumerate(wnids) for path in images[wnid]]


def _validation_images(folder: Path, wnids: list[str]) -> Labelled:
    # Many people have sorted these images into a folder for each class.
    found = {path.name: path for path in (folder / "val").rglob("[!.]*.JPEG")}
    labels = {wnid: label for label, wnid in enumerate(wnids)}
    annotations = _rows(folder / "val" / "val_annotations.txt")
    if missing := [row[0] for row in annotations if row[0] not in found]:
        raise _not_whole(folder, f"it lacks {listed(missing)}")
    label_of = {row[0]: labels[row[1]] for row in annotations if len(row) > 1 and row[1] in labels}
    if unlabelled := sorted(found.keys() - label_of.keys()):
        raise _not_whole(folder, f"val_annotations.txt and wnids.txt give no class to {listed(unlabelled)}")
    if not label_of:
        raise _not_whole(folder, "it has no validation images")
    return [(found[name], label) for name, label in label_of.items()]


def _split(images: Labelled) -> Split:
    files = [File.on_disk(path.as_posix(), str(path)) for path, _ in images]
    pixels, _ = read_images(files, (64, 64))
    return Split(torch.from_numpy(pixels).movedim(3, 1).contiguous(), torch.tensor([label for _, label in images]))

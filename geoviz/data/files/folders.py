"""A folder or a zip of images or shapes: with a folder for each class, with a table of labels, or with no labels."""

from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from geoviz.data.dataset import Dataset
from geoviz.data.files import image_formats, shapes
from geoviz.data.files.arrays import Arrays, dataset_from
from geoviz.data.files.class_labels import classes_of
from geoviz.data.files.image_sets import labelled_images, unlabelled_images
from geoviz.data.files.layout import examples_in_parts, has_no_classes, may_lack_classes
from geoviz.data.files.listing import File, Listing, listing_of
from geoviz.data.files.tabled_images import tabled_images, tables_among
from geoviz.errors import UserError
from geoviz.wording import counted, listed


def read_folder(name: str, path: Path) -> Dataset:
    listing = listing_of(path)
    # Pictures beside meshes are their textures or previews.
    meshes = _with_suffix(listing.files, shapes.SUFFIXES)
    wanted = meshes or _with_suffix(listing.files, image_formats.SUFFIXES)
    if not wanted:
        found = f", only {listed([file.name for file in listing.files])}" if listing.files else ""
        raise UserError(
            f"It holds no images (.png, .jpg and so on) or shapes ({', '.join(shapes.SUFFIXES)}){found}. "
            "Put them in a folder for each class."
        )
    if not meshes and may_lack_classes(wanted) and (tables := tables_among(listing.files)):
        used = [*wanted, *(table.file for table in tables)]
        return tabled_images(name, path.name, tables, wanted, _skipping_notes(listing, used, "images"))
    skipping_notes = _skipping_notes(listing, wanted, "shapes" if meshes else "images")
    if not meshes and has_no_classes(wanted):
        return unlabelled_images(name, path.name, wanted).noting(*skipping_notes)
    parts, notes = examples_in_parts(wanted)
    labels = [np.array([example.class_name for example in part]) for part in parts]
    _check_parts_share_a_class(labels)
    notes += skipping_notes
    ordered_by: Literal["labels", "folders"] = "labels" if _are_padded_numbers(labels) else "folders"
    if not meshes:
        return labelled_images(name, path.name, parts, ordered_by, notes)
    files = [[example.file for example in part] for part in parts]
    clouds = [np.stack([shapes.read_cloud(file.read(), file.name) for file in part]) for part in files]
    names = [np.array([file.name for file in part]) for part in files]
    arrays = Arrays(list(zip(clouds, labels, strict=True)), notes, labelled_by=ordered_by, file_names=names)
    return dataset_from(name, path.name, arrays)


def _are_padded_numbers(labels: list[np.ndarray]) -> bool:
    """Such as 00, 01 ... 11, which sort alike as text and as numbers."""
    names = np.unique(np.concatenate(labels)).tolist()
    width = len(names[0])
    return width > 1 and names[0].startswith("0") and all(name.isdecimal() and len(name) == width for name in names)


def _with_suffix(files: list[File], suffixes: tuple[str, ...]) -> list[File]:
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _check_parts_share_a_class(labels: list[np.ndarray]) -> None:
    """Where they don't, a folder such as val/images/ has been taken for a class."""
    positions = classes_of(labels).labels
    if not np.isin(positions[-1], positions[0]).any():
        raise UserError(
            f"None of its test folders, {listed(np.unique(labels[-1]).tolist())}, is a class of its training part. "
            "Give both parts a folder for each class, under the same names."
        )


def _skipping_notes(listing: Listing, wanted: list[File], kind: str) -> list[str]:
    notes = []
    names = {file.name for file in wanted}
    if others := [file for file in listing.files if file.name not in names]:
        skipped = [file.name for file in others]
        suffixes = Counter(file.suffix or "with no suffix" for file in others)
        tally = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common(5))
        notes.append(f"Skipped {counted(len(skipped), 'file')} ({tally}), not read as {kind}: {listed(skipped)}.")
    innermost = set(map(PurePosixPath, {name.rpartition("/")[0] for name in names}))
    in_use = innermost.union(*(folder.parents for folder in innermost))
    if empty := [folder for folder in listing.folders if folder not in in_use and folder.parent in in_use]:
        notes.append(f"Found no {kind}, and so no class, in {counted(len(empty), 'folder')}: {listed(empty)}.")
    return notes

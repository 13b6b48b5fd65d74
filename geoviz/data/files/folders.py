"""A folder or a zip with a folder of images or shapes for each class, perhaps with train/ and test/."""

from collections import Counter
from pathlib import Path

import numpy as np

from geoviz.data.files import images, shapes
from geoviz.data.files.arrays import Arrays
from geoviz.data.files.class_labels import classes_of
from geoviz.data.files.layout import examples_in_parts
from geoviz.data.files.listing import File, Listing, listing_of
from geoviz.errors import UserError
from geoviz.wording import counted, listed


def read_folder(path: Path) -> Arrays:
    with listing_of(path) as listing:
        # Pictures beside meshes are their textures or previews.
        meshes = _with_suffix(listing.files, shapes.SUFFIXES)
        wanted = meshes or _with_suffix(listing.files, images.SUFFIXES)
        if not wanted:
            found = f", only {listed([file.path for file in listing.files])}" if listing.files else ""
            raise UserError(
                f"It holds no images (.png, .jpg and so on) or shapes ({', '.join(shapes.SUFFIXES)}){found}. "
                "Put them in a folder for each class."
            )
        parts, notes = examples_in_parts(wanted)
        labels = [np.array([example.class_name for example in part]) for part in parts]
        _check_parts_share_a_class(labels)
        notes += _skipping_notes(listing, wanted, "shapes" if meshes else "images")
        files = [[example.file for example in part] for part in parts]
        inputs, reading_notes = _clouds(files) if meshes else _images(files)
    names = [np.array([str(file.path) for file in part]) for part in files]
    return Arrays(
        list(zip(inputs, labels, strict=True)),
        notes + reading_notes,
        labelled_by="labels" if _are_padded_numbers(labels) else "folders",
        file_names=names,
    )


def _are_padded_numbers(labels: list[np.ndarray]) -> bool:
    """Such as 00, 01 ... 11, which sort alike as text and as numbers."""
    names = np.unique(np.concatenate(labels)).tolist()
    width = len(names[0])
    return width > 1 and names[0].startswith("0") and all(name.isdecimal() and len(name) == width for name in names)


def _with_suffix(files: list[File], suffixes: tuple[str, ...]) -> list[File]:
    return [file for file in files if file.path.suffix.lower() in suffixes]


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
    paths = {file.path for file in wanted}
    if skipped := [file.path for file in listing.files if file.path not in paths]:
        suffixes = Counter(path.suffix.lower() or "with no suffix" for path in skipped)
        tally = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common(5))
        notes.append(f"Skipped {counted(len(skipped), 'file')} ({tally}), not read as {kind}: {listed(skipped)}.")
    innermost = {path.parent for path in paths}
    in_use = innermost.union(*(folder.parents for folder in innermost))
    if empty := [folder for folder in listing.folders if folder not in in_use and folder.parent in in_use]:
        notes.append(f"Found no {kind}, and so no class, in {counted(len(empty), 'folder')}: {listed(empty)}.")
    return notes


def _clouds(parts: list[list[File]]) -> tuple[list[np.ndarray], list[str]]:
    return [np.stack([shapes.read_cloud(file.read(), str(file.path)) for file in part]) for part in parts], []


def _images(parts: list[list[File]]) -> tuple[list[np.ndarray], list[str]]:
    pixels, notes = images.read_images([file for part in parts for file in part], images.commonest_size(parts))
    red, green, blue = np.moveaxis(pixels, 3, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        pixels = pixels[..., :1]
    return np.split(pixels, [len(part) for part in parts[:-1]]), notes

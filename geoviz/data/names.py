"""What a data set's name or path stands for, found without reading the data."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from geoviz.data.catalog import CATALOG
from geoviz.data.files import image_formats
from geoviz.data.files.litter import is_litter
from geoviz.errors import UserError, unknown
from geoviz.paths import data_folder

SUFFIXES = (".npz", ".zip", ".csv", ".tsv")
_FOLDERS_GLANCED_AT = 20
_ENTRIES_GLANCED_AT = 50


def own_files() -> list[str]:
    """The names of the user's data files in the data folder."""
    files = (path for path in sorted(data_folder().glob("[!.]*")) if path.suffix.lower() in SUFFIXES)
    return [path.name for path in files if path.name.removesuffix(".npz") not in CATALOG]


def own_folders() -> list[str]:
    """The names of the user's folders of images in the data folder."""
    taken = {*CATALOG, *(Path(entry.folder).parts[0] for entry in CATALOG.values() if entry.folder)}
    folders = (path for path in sorted(data_folder().glob("[!.]*")) if path.is_dir() and path.name not in taken)
    return [path.name for path in folders if _shows_an_image(path)]


def _shows_an_image(folder: Path) -> bool:
    """Only a few entries are looked at, since pages ask whenever they are drawn."""
    waiting = [str(folder)]
    for _ in range(_FOLDERS_GLANCED_AT):
        if not waiting:
            break
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in islice(entries, _ENTRIES_GLANCED_AT):
                if entry.name.lower().endswith(image_formats.SUFFIXES):
                    return True
                if entry.is_dir() and not is_litter(entry.name):
                    waiting.append(entry.path)
    return False


def canonical(source: str) -> str:
    """A name that means the same from any working folder."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if source.lower() in CATALOG:
        return source.lower()
    if source and path.exists():
        return path.name if path.resolve().parent == data_folder() and path.name in own_files() else str(path.resolve())
    return source


def existing_name(source: str) -> str:
    """Its canonical name, provided that it is a named set, a file in the data folder, or a path."""
    name = canonical(source)
    path = data_folder() / name
    if name in CATALOG or (name and path.exists()):
        return name
    if path.suffix or len(Path(name).parts) > 1:
        raise UserError(f"There is no data (--data) at {name}. Check the path.")
    raise unknown("data set", name, [*CATALOG, *own_files(), *own_folders()])

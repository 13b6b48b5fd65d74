"""Fetching a named data set when the user asks for it."""

import shutil
import tempfile
import uuid
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from geoviz.data.catalog import CATALOG
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.steps import Progress, Steps


def raw_folder(name: str) -> Path:
    return data_folder() / CATALOG[name].folder


def reader_of(name: str) -> ModuleType:
    return import_module(f"geoviz.data.{CATALOG[name].reader}")


def where_to_put(name: str) -> str:
    return f"put {reader_of(name).WANTED} in {raw_folder(name)}"


def download(name: str) -> Steps[None]:
    """Fetch into a scratch folder, check the files there, and move them in at once: the set is whole or absent."""
    from geoviz.data.fetching import fetch  # Every program imports this module, and few of them need pooch.

    entry = CATALOG[name]
    data_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data_folder(), prefix=".download", ignore_cleanup_errors=True) as scratch:
        problem = yield from fetch(entry, Path(scratch))
        if problem is None:
            yield Progress(stage=f"Checking {entry.title}", fraction=1)
            problem = _fault_in(name, Path(scratch, entry.folder))
        if problem is not None:
            raise UserError(f"{entry.title} could not be downloaded ({problem}). Try again, or {where_to_put(name)}.")
        _move_in(Path(scratch, entry.folder), raw_folder(name))


def _fault_in(name: str, folder: Path) -> str | None:
    """Why these files are not the published set, if they aren't."""
    entry = CATALOG[name]
    if not (paths := reader_of(name).locate(folder)):
        return "its files were not in what arrived"
    try:
        train, test, _ = reader_of(name).read(paths)
    except UserError:
        return "some of its files arrived damaged, or not at all"
    if (len(train), len(test)) != (entry.train_size, entry.test_size):
        return f"{len(train) + len(test):,} examples arrived, and it has {entry.train_size + entry.test_size:,}"
    return None


def _move_in(folder: Path, target: Path) -> None:
    """Whatever lay there is kept under another name, as it may be the user's."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        target.rmdir()  # only if it is empty
    if target.exists():
        target.rename(target.with_name(f"{target.name}-old-{uuid.uuid4().hex[:6]}"))
    shutil.move(folder, target)

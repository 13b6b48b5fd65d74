"""Fetching a named data set through torchvision, when the user asks for it."""

import shutil
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from geoviz.data.catalog import CATALOG, NamedSet
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.steps import Progress, Steps

STALL_SECONDS = 60


def raw_folder(name: str) -> Path:
    return data_folder() / CATALOG[name].folder


def reader_of(name: str) -> ModuleType:
    return import_module(f"geoviz.data.{CATALOG[name].reader}")


def where_to_put(name: str) -> str:
    return f"put {reader_of(name).WANTED} in {raw_folder(name)}"


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))


def download(name: str) -> Steps[None]:
    """Fetch into a scratch folder, check the files there, and move them in at once: the set is whole or absent."""
    entry = CATALOG[name]
    data_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data_folder(), prefix=".download", ignore_cleanup_errors=True) as scratch:
        problem = yield from _fetch(entry, Path(scratch))
        if problem is None:
            yield Progress(stage=f"Checking {entry.title}", fraction=1)
            problem = _fault_in(name, Path(scratch, entry.folder))
        if problem is not None:
            raise UserError(f"{entry.title} could not be downloaded ({problem}). Try again, or {where_to_put(name)}.")
        _move_in(Path(scratch, entry.folder), raw_folder(name))


def _fetch(entry: NamedSet, scratch: Path) -> Steps[str | None]:
    """Returns what went wrong, if anything did."""
    import torchvision

    failures: list[Exception] = []

    def fetch() -> None:
        try:
            if "/" in entry.source:
                torchvision.datasets.utils.download_and_extract_archive(entry.source, scratch, remove_finished=True)
            else:
                getattr(torchvision.datasets, entry.source)(scratch, download=True)
        except Exception as error:
            failures.append(error)

    # torchvision offers no progress callback and no time-out, so watch its files grow.
    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    size = 0
    last_growth = time.monotonic()
    while thread.is_alive():
        yield Progress(stage=f"Downloading {entry.title}", fraction=min(1, size / (entry.megabytes * 1e6)))
        thread.join(0.2 if size < entry.megabytes * 1e6 else 2)
        with suppress(FileNotFoundError):
            if (new_size := _bytes_in(scratch)) != size:
                size = new_size
                last_growth = time.monotonic()
        if time.monotonic() - last_growth > STALL_SECONDS:
            return f"nothing arrived for {STALL_SECONDS} s"
    if failures:
        return (str(failures[0]).strip() or repr(failures[0])).splitlines()[-1]
    return None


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

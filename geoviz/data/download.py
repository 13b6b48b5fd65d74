"""Fetching a named data set through torchvision, when the user asks for it."""

import shutil
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from geoviz.data.catalog import CATALOG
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
    """Fetch into a scratch folder and move the files in once whole, so a broken download leaves nothing."""
    import torchvision

    entry, failures = CATALOG[name], list[Exception]()

    def fetch(folder: str) -> None:
        try:
            if "/" in entry.source:
                torchvision.datasets.utils.download_and_extract_archive(entry.source, folder, remove_finished=True)
            else:
                getattr(torchvision.datasets, entry.source)(folder, download=True)
        except Exception as error:
            failures.append(error)

    data_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data_folder(), prefix=".download", ignore_cleanup_errors=True) as scratch:
        # torchvision offers no progress callback and no time-out, so watch its files grow.
        thread = threading.Thread(target=fetch, args=(scratch,), daemon=True)
        thread.start()
        size, grew = 0, time.monotonic()
        while thread.is_alive() and not failures:
            yield Progress(stage=f"Downloading {entry.title}", fraction=min(1, size / (entry.megabytes * 1e6)))
            thread.join(0.2 if size < entry.megabytes * 1e6 else 2)
            with suppress(FileNotFoundError):
                if (now := _bytes_in(Path(scratch))) != size:
                    size, grew = now, time.monotonic()
            if time.monotonic() - grew > STALL_SECONDS:
                failures.append(TimeoutError(f"nothing arrived for {STALL_SECONDS} s"))
        if failures:
            reason = str(failures[0]).strip().splitlines()[-1]
            raise UserError(f"{entry.title} could not be downloaded ({reason}). Try again, or {where_to_put(name)}.")
        for path in [path for path in Path(scratch).rglob("*") if path.is_file() and "__MACOSX" not in path.parts]:
            target = data_folder() / path.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)

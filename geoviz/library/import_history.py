"""Each correction of a checkpoint is an import of its own. To the user they are one model: the one chosen last."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from geoviz.checkpoints.findings import Hints
from geoviz.library.imports import Import
from geoviz.library.model_files import IMPORTS, MODEL_FILE
from geoviz.settings import Record
from geoviz.store import Job, Store
from geoviz.store.files import DamagedFileError


class Chosen(Record):
    time: float


def mark_chosen(job: Job) -> None:
    job.write("chosen", Chosen(time=time.time()))


def _time_chosen(job: Job) -> float:
    try:
        return job.read("chosen", Chosen).time
    except DamagedFileError:
        return job.folder.stat().st_mtime


def _imports(store: Store) -> list[Import]:
    """Those with a model first, and of those the one that was chosen last."""
    found = []
    for job in store.jobs(IMPORTS):
        with suppress(DamagedFileError):
            found.append(Import.read(job))
    return sorted(found, key=lambda each: (_has_model(each), _time_chosen(each.job)), reverse=True)


def _has_model(imported: Import) -> bool:
    return (imported.job.folder / MODEL_FILE).is_file()


def superseded(store: Store, in_use: Collection[str] = ()) -> set[str]:
    """The imports that a list leaves out, since it has another of the same file. Those `in_use` stay."""
    listed = set()
    left_out = set()
    for each in sorted(_imports(store), key=lambda each: each.job.id not in in_use):
        if each.request.digest in listed and each.job.id not in in_use:
            left_out.add(each.job.id)
        listed.add(each.request.digest)
    return left_out


def as_last_time(store: Store, path: Path, digest: str, data: str | None) -> tuple[Path, str | None, Hints]:
    """The file, the data and the corrections with which to import a file that may have been imported before."""
    earlier = next((each for each in _imports(store) if each.request.digest == digest and _has_model(each)), None)
    if earlier is None:
        return path, data, Hints()
    request = earlier.request
    earlier_path = Path(request.path)
    # Under its earlier name, if that was an upload too. A user's own file may have changed since.
    if earlier_path.is_relative_to(store.root) and earlier_path.exists():
        path = earlier_path
    earlier_data = request.data[0] if request.data_fingerprint else None
    if data is None or data == earlier_data:
        return path, earlier_data, request.hints
    return path, data, request.hints.without_conclusions()

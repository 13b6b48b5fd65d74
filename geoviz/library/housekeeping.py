"""Renaming, exporting and deleting what a user has stored."""

import io
import re
import secrets
import shutil
import zipfile

from geoviz.errors import UserError
from geoviz.library.model_files import IMPORTS, RUNS
from geoviz.settings import Record
from geoviz.store import Job, Store
from geoviz.store.files import DamagedFileError, replace_patiently


class FormerNames(Record):
    names: tuple[str, ...] = ()


def _former_names(job: Job) -> tuple[str, ...]:
    try:
        return job.read("renamed", FormerNames).names
    except DamagedFileError:
        return ()


def current_run_name(store: Store, name: str) -> str:
    """What a run is called now, for whatever recorded its name before it was renamed."""
    if store.job(RUNS, name):
        return name
    renamed = (Job(path.parent) for path in (store.root / RUNS).glob("[!.]*/renamed.json"))
    return next((job.id for job in renamed if name in _former_names(job)), name)


def _check_own_and_idle(store: Store, job: Job) -> None:
    if store.in_gallery(job):
        raise UserError(f"{job.id} belongs to the gallery, which can't be changed.")
    if job.status().active:
        raise UserError(f"{job.id} is {job.status().state}. Stop it first.")


def rename_run(store: Store, job: Job, name: str) -> Job:
    """Its certificates and reports stay with it, since they are kept under its weights."""
    _check_own_and_idle(store, job)
    if not re.fullmatch(r"\w[\w+-]{0,59}", name := name.strip()):
        raise UserError("A run's name has up to 60 letters, digits, - , _ and +, and no space. Choose another.")
    # Some file systems ignore letter case.
    others = (other for other in store.gallery_jobs(RUNS) + store.jobs(RUNS) + store.jobs(IMPORTS) if other != job)
    if name.casefold() in {other.id.casefold() for other in others}:
        raise UserError(f"There is already a model called {name}. Choose another name.")
    job.write("renamed", FormerNames(names=(*_former_names(job), job.id)))
    replace_patiently(job.folder, job.folder.with_name(name))
    return Job(job.folder.with_name(name))


def delete_job(store: Store, job: Job) -> None:
    _check_own_and_idle(store, job)
    # Out of sight first, so that nobody reads half of it.
    hidden = job.folder.with_name(f".{secrets.token_hex(8)}")
    replace_patiently(job.folder, hidden)
    shutil.rmtree(hidden)


def exported(jobs: list[Job]) -> bytes:
    """A zip that unpacks into any home folder."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for job in jobs:
            for path in sorted(job.folder.glob("[!.]*.*")):
                archive.write(path, f"{job.kind}/{job.id}/{path.name}")
    return buffer.getvalue()

"""Renaming, exporting and deleting what a user has stored."""

import io
import re
import secrets
import shutil
import zipfile

from geoviz.errors import UserError
from geoviz.experiments.library import IMPORTS, RUNS
from geoviz.store import Job, Store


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
    return Job(job.folder.rename(job.folder.with_name(name)))


def delete_job(store: Store, job: Job) -> None:
    _check_own_and_idle(store, job)
    # Out of sight first, so that nobody reads half of it.
    shutil.rmtree(job.folder.rename(job.folder.with_name(f".{secrets.token_hex(8)}")))


def exported(jobs: list[Job]) -> bytes:
    """A zip that unpacks into any home folder."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for job in jobs:
            for path in sorted(job.folder.glob("[!.]*.*")):
                archive.write(path, f"{job.kind}/{job.id}/{path.name}")
    return buffer.getvalue()

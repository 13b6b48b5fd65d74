"""The folder that holds a user's jobs, their queue and cached results."""

import hashlib
import json
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoviz.errors import UserError
from geoviz.paths import ASSETS, home_folder
from geoviz.settings import Record
from geoviz.store.job import Job, Status


def content_key(*parts: Any) -> str:
    """A file name that stands for these JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Store:
    """Writes go to `root`. Reads fall back on `gallery`, a read-only folder of the same layout."""

    root: Path
    gallery: Path | None = ASSETS / "gallery"

    @classmethod
    def default(cls) -> "Store":
        return cls(home_folder())

    def find(self, kind: str, name: str) -> Path | None:
        if Path(name).name != name or name.startswith(".") or not 0 < len(name.encode()) < 256:
            return None
        paths = (root / kind / name for root in (self.root, self.gallery) if root)
        return next((path for path in paths if path.exists()), None)

    def job(self, kind: str, name: str) -> Job | None:
        folder = self.find(kind, name)
        return Job(folder) if folder and Job(folder).exists() else None

    def jobs(self, kind: str) -> list[Job]:
        """The user's own jobs, newest first."""
        configs = sorted((self.root / kind).glob("[!.]*/config.json"), key=lambda path: -path.stat().st_mtime_ns)
        return [Job(path.parent) for path in configs]

    def gallery_jobs(self, kind: str) -> list[Job]:
        configs = sorted((self.gallery / kind).glob("*/config.json")) if self.gallery else []
        return [Job(path.parent) for path in configs]

    def in_gallery(self, job: Job) -> bool:
        return job.folder.parents[1] == self.gallery

    def create(self, kind: str, name: str, config: Record) -> Job:
        """A job folder that appears whole. If another caller made this name first, theirs is returned."""
        job, draft = Job(self.root / kind / name), Job(self.root / kind / f".{secrets.token_hex(8)}")
        try:
            draft.write("config", config)
            draft.folder.rename(job.folder)
        except OSError as error:
            if not job.exists():
                raise UserError(
                    f"Can't write to {self.root}: {error.strerror}. Set GEOVIZ_HOME to a writable folder with space."
                ) from None
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)
        return job

    def job_for(self, kind: str, name: str, request: Record) -> Job:
        """The job that answers a request which is named after its content, made if there is none."""
        job = self.job(kind, name) or self.create(kind, name, request)
        if job.status().resumable:
            job.write("config", request)  # The same files may have moved since.
        return job

    def enqueue(self, job: Job) -> None:
        """Ask for a new or stopped job to be run. One that is running or done is left alone."""
        if not job.status().resumable:
            return
        with job.claimed() as before:
            if before.done or before.state == "queued":
                return
            job.stop_file.unlink(missing_ok=True)
            (self.root / "queue").mkdir(exist_ok=True)
            # The ticket comes first: a job marked as queued with no ticket would wait for ever.
            (self.root / "queue" / f"{time.time_ns()}.{job.kind}.{job.id}").touch()
            job.write("status", Status(state="queued", progress=before.progress))

    def queue(self) -> dict[Path, Job]:
        """Waiting jobs by their ticket, oldest first. Whoever takes a job deletes its ticket."""
        tickets = sorted((self.root / "queue").glob("[0-9]*.*.*"))
        return {ticket: Job(self.root.joinpath(*ticket.name.split(".", 2)[1:])) for ticket in tickets}

    def cancel(self, job: Job) -> None:
        if not job.status().active:
            return
        job.stop_file.touch()
        if job.status().state == "queued":
            try:
                with job.claimed() as before:
                    if not before.done:
                        job.write("status", Status(state="cancelled", progress=before.progress))
            except UserError:
                pass  # The worker took it just now, and will see the stop file.

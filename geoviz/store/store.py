"""The folder that holds a user's jobs, their queue and cached results."""

import os
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from geoviz.errors import UserError
from geoviz.paths import ASSETS, home_folder
from geoviz.settings import Record
from geoviz.steps import Steps
from geoviz.store.files import DamagedFileError, Result, TensorResult, write_atomically
from geoviz.store.job import Job, Status

# Where stores share a worker.
MOST_JOBS_EACH, MOST_JOBS_WAITING = 8, 60


@dataclass(frozen=True)
class Store:
    """Writes go to `root`. Reads fall back on `gallery`, a read-only folder of the same layout."""

    root: Path
    gallery: Path | None = ASSETS / "gallery"
    hub: Path | None = None  # a folder above `root`, whose queue and worker several stores share

    @classmethod
    def default(cls) -> "Store":
        return cls(home_folder())

    @property
    def worker_home(self) -> Path:
        return self.hub or self.root

    def of_job(self, job: Job) -> "Store":
        """The store that a job in this one's queue belongs to."""
        return replace(self, root=job.folder.parents[1])

    def find(self, kind: str, name: str) -> Path | None:
        if Path(name).name != name or name.startswith(".") or not 0 < len(name.encode()) < 256:
            return None
        paths = (root / kind / name for root in (self.root, self.gallery) if root)
        return next((path for path in paths if path.exists()), None)

    def find_result[R: Result | TensorResult](self, folder: str, name: str, kind: type[R]) -> R | None:
        """None if it was never stored, or is damaged."""
        path = self.find(folder, name)
        with suppress(DamagedFileError):
            return cast(R, kind.read(path)) if path else None
        return None

    def cached[R: Result | TensorResult](
        self, folder: str, name: str, kind: type[R], compute: Callable[[], Steps[R]]
    ) -> Steps[R]:
        """The stored result of this name. If there is none, it is computed and stored."""
        result = self.find_result(folder, name, kind)
        if result is None:
            result = yield from compute()
            result.write(self.root / folder / name)
        return result

    def job(self, kind: str, name: str) -> Job | None:
        folder = self.find(kind, name)
        return Job(folder) if folder and Job(folder).exists() else None

    def jobs(self, kind: str) -> list[Job]:
        """The user's own jobs, newest first."""
        folder = self.root / kind
        if not folder.is_dir():
            return []
        # On plain strings: every page lists the runs, and pathlib takes five times as long.
        entries = [entry for entry in os.scandir(folder) if entry.is_dir() and not entry.name.startswith(".")]
        dated = [(_creation_time(entry.path), entry.name) for entry in entries]
        return [Job(folder / name) for _, name in sorted(dated, reverse=True)]

    def gallery_jobs(self, kind: str) -> list[Job]:
        configs = sorted((self.gallery / kind).glob("*/config.json")) if self.gallery else []
        return [Job(path.parent) for path in configs]

    def in_gallery(self, job: Job) -> bool:
        return job.folder.parents[1] == self.gallery

    def create(self, kind: str, name: str, config: Record) -> Job:
        """A job folder that appears whole. If another caller made this name first, theirs is returned."""
        job = Job(self.root / kind / name)
        draft = Job(self.root / kind / f".{secrets.token_hex(8)}")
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

    def enqueue(self, job: Job, worker: str = "") -> None:
        """Ask for a new or stopped job to be run. One that is running or done is left alone.

        `worker` names the one that knows the caller's plugins, if there are any.
        """
        if job.status().resumable:
            if self.hub:
                self._check_fair_share()
        elif not self._lost_its_ticket(job):
            return
        with job.claimed() as before:
            if before.done or (before.state == "queued" and not self._lost_its_ticket(job)):
                return
            job.stop_file.unlink(missing_ok=True)
            # The ticket comes first: a job marked as queued with no ticket would wait for ever.
            stamp = f"{time.time_ns()}-{worker}" if worker else time.time_ns()
            ticket = self.worker_home / "queue" / f"{stamp}.{job.kind}.{job.id}"
            write_atomically(ticket, self.root.relative_to(self.worker_home).as_posix().encode())
            job.write("status", Status(state="queued", progress=before.progress))

    def _lost_its_ticket(self, job: Job) -> bool:
        # In this order, since the worker marks a job as running before it deletes the ticket.
        return job not in self.queue().values() and job.status().state == "queued"

    def queue(self) -> dict[Path, Job]:
        """Waiting jobs by their ticket, oldest first. Whoever takes a job deletes its ticket."""
        waiting = {}
        for ticket in sorted((self.worker_home / "queue").glob("[0-9]*.*.*")):
            with suppress(FileNotFoundError, UnicodeDecodeError):
                waiting[ticket] = Job(self.worker_home.joinpath(ticket.read_text(), *ticket.name.split(".", 2)[1:]))
        return waiting

    def _check_fair_share(self) -> None:
        own = sum(Job(path.parent).status().active for path in self.root.glob("*/[!.]*/status.json"))
        if own >= MOST_JOBS_EACH:
            raise UserError(f"You have {own} jobs waiting or running, which is the limit. Wait for one, or stop it.")
        if sum(job.status().active for job in self.queue().values()) >= MOST_JOBS_WAITING:
            raise UserError(f"{MOST_JOBS_WAITING} jobs are waiting on this server, which is the limit. Try again soon.")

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


def _creation_time(job_folder: str) -> int:
    try:
        return os.stat(f"{job_folder}/config.json").st_mtime_ns  # noqa: PTH116
    except FileNotFoundError:
        return 0

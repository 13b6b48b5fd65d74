"""A job's folder: the whole truth about one piece of long work."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from geoviz.errors import UserError
from geoviz.settings import Record
from geoviz.steps import Progress
from geoviz.store.files import DamagedFileError, read_record, write_record

State = Literal["queued", "running", "finished", "diverged", "cancelled", "interrupted", "failed", "damaged"]


class Status(Record):
    state: State
    message: str = ""
    progress: Progress | None = None

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def done(self) -> bool:
        return self.state in ("finished", "diverged")

    @property
    def resumable(self) -> bool:
        return self.state in ("cancelled", "interrupted", "failed", "damaged")


def is_locked(path: Path) -> bool:
    """Whether a live process holds this lock. The system frees a lock when its holder dies."""
    from filelock import FileLock, Timeout  # It is slow to import, and listing finished jobs takes no lock.

    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    def exists(self) -> bool:
        return self.folder.is_dir()

    def read[R: Record](self, name: str, kind: type[R]) -> R:
        return read_record(self.folder / f"{name}.json", kind)

    def write(self, name: str, record: Record) -> None:
        write_record(self.folder / f"{name}.json", record)

    def status(self) -> Status:
        status = self._written_status()
        if status.state == "running" and not is_locked(self.folder / "lock"):
            # It may have ended properly between the two looks.
            status = self._written_status()
            if status.state == "running":
                return Status(state="interrupted", progress=status.progress)
        return status

    def last_change(self) -> float:
        """When it was queued, last reported progress or ended, in seconds since the epoch."""
        for path in (self.folder / "status.json", self.folder):
            with suppress(FileNotFoundError):
                return path.stat().st_mtime
        return 0

    def _written_status(self) -> Status:
        if not (self.folder / "status.json").exists():
            return Status(state="interrupted")
        try:
            return self.read("status", Status)
        except DamagedFileError:
            return Status(state="damaged", message=f"{self.folder / 'status.json'} was edited or cut short.")

    @contextmanager
    def claimed(self) -> Iterator[Status]:
        """Hold the job, so that nobody else runs it or changes the status that this yields."""
        from filelock import FileLock, Timeout

        try:
            # Readers take the lock for an instant, so wait a little.
            held = FileLock(self.folder / "lock").acquire(timeout=3, poll_interval=0.01)
        except Timeout:
            remedy = f"`geoviz runs cancel {self.id}`" if self.kind == "runs" else "Stop on its page in the app"
            raise UserError(
                f"{self.id} is already running. Wait for it, or stop it with Ctrl-C in its terminal or with {remedy}."
            ) from None
        with held:
            yield self._written_status()

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"

    @property
    def low_priority_file(self) -> Path:
        """While it exists, the worker runs this job only when it has no other."""
        return self.folder / "low-priority"

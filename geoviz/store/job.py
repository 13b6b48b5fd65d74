"""A job's folder: the whole truth about one training run or certification."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from geoviz.errors import UserError
from geoviz.settings import Record
from geoviz.steps import Progress
from geoviz.store.files import read_json, write_json

State = Literal["queued", "running", "finished", "diverged", "cancelled", "interrupted", "failed"]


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
        return self.state in ("cancelled", "interrupted", "failed")


def is_locked(path: Path) -> bool:
    """Whether a live process holds this lock. The system frees a lock when its holder dies."""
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
        return (self.folder / "config.json").is_file()

    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    def read(self, name: str) -> dict[str, Any] | None:
        path = self.folder / f"{name}.json"
        return read_json(path) if path.is_file() else None

    def write(self, name: str, record: Record) -> None:
        write_json(self.folder / f"{name}.json", record.model_dump(mode="json"))

    def status(self) -> Status:
        status = self._written_status()
        if status.state == "running" and not is_locked(self.folder / "lock"):
            # It may have ended properly between the two looks.
            status = self._written_status()
            if status.state == "running":
                return Status(state="interrupted", progress=status.progress)
        return status

    def _written_status(self) -> Status:
        return Status(**(self.read("status") or {"state": "interrupted"}))

    @contextmanager
    def claimed(self) -> Iterator[Status]:
        """Hold the job, so that nobody else runs it or changes the status that this yields."""
        try:
            # Readers take the lock for an instant, so wait a little.
            held = FileLock(self.folder / "lock").acquire(timeout=3, poll_interval=0.01)
        except Timeout:
            raise UserError(f"{self.id} is already running. Wait for it, or cancel it first.") from None
        with held:
            yield self._written_status()

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"

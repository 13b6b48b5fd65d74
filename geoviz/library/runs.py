"""Training runs in the store."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from geoviz.errors import UserError, unknown
from geoviz.jobs.protocol import StoredJob
from geoviz.library.model_files import MODEL_FILE, RUNS
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.files import DamagedFileError, read_header
from geoviz.training.config import TrainConfig
from geoviz.training.records import History


class Run(StoredJob[TrainConfig, History]):
    kind = RUNS
    request_type = TrainConfig
    result_type = History
    result_name = "history"

    @classmethod
    def id_for(cls, request: TrainConfig) -> str:
        """Asking twice trains twice. Sweeps, which share their runs, name them themselves."""
        return f"{request.stem}-{secrets.token_hex(3)}"

    @property
    def id(self) -> str:
        return self.job.id

    @property
    def config(self) -> TrainConfig:
        return self.request

    @property
    def history(self) -> History:
        return self.result or History()

    @property
    def clean_accuracy(self) -> float | None:
        return self.history.clean_accuracy

    @property
    def model_path(self) -> Path:
        return self.job.folder / MODEL_FILE

    def summary(self) -> dict[str, Any]:
        epochs = self.history.epochs
        return {
            "run": self.id,
            "state": self.status.state,
            "message": self.status.message,
            "clean_accuracy": self.clean_accuracy,
            "test_images": self.history.test_size,
            f"{self.history.watched}_accuracy": epochs[-1].accuracy if epochs else None,
            "epochs_done": len(epochs),
            "seconds": self.history.seconds,
            "notes": list(self.history.notes),
            "config": self.config.model_dump(),
            "command": self.config.command(),
        }

    def is_complete(self, result: History) -> bool:
        return result.clean_accuracy is not None and self.has_model()

    def has_model(self) -> bool:
        with suppress(DamagedFileError):
            return read_header(self.model_path) is not None
        return False

    def work(self, store: Store, device: str) -> Steps[Status]:
        from geoviz.library.run_training import RunTraining  # It needs torch, and reading a run must not.

        return RunTraining(store, self).on_device(device)


def find_run(store: Store, name: str) -> Job:
    if job := store.job(RUNS, name):
        return job
    raise unknown("run", name, (job.id for job in store.jobs(RUNS) + store.gallery_jobs(RUNS)))


def all_runs(store: Store, read: Callable[[Job], Run] = Run.read) -> tuple[list[Run], dict[str, str]]:
    """The user's from the newest, then the gallery's; and, by name, why any other can't be read."""
    runs = []
    unreadable = {}
    for job in store.jobs(RUNS) + store.gallery_jobs(RUNS):
        try:
            runs.append(read(job))
        except UserError as error:
            unreadable[job.id] = str(error)
    return runs, unreadable

"""Training runs in the store."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from geoviz.checkpoints.findings import Hints
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError, unknown
from geoviz.jobs.protocol import StoredJob
from geoviz.jobs.running import run_job
from geoviz.library.model_files import MODEL_FILE, RUNS
from geoviz.library.opening import Subject, open_subject
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.steps import Steps, finish
from geoviz.store import Job, Status, Store
from geoviz.store.files import DamagedFileError, read_header, read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.records import History
from geoviz.training.trainer import Trainer, data_has_changed

_HISTORY_SECONDS = 0.5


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

    @property
    def _checkpoint_path(self) -> Path:
        return self.job.folder / "checkpoint.safetensors"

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
        return result.clean_accuracy is not None and self._has_model()

    def _has_model(self) -> bool:
        with suppress(DamagedFileError):
            return read_header(self.model_path) is not None
        return False

    def _has_final_weights(self) -> bool:
        """A run drops its checkpoint when it ends, so one with weights and no checkpoint has lost only its records."""
        ended = not self.history.class_names or self.clean_accuracy is not None
        return ended and self._has_model() and not self._checkpoint_path.exists()

    def work(self, store: Store, device: str) -> Steps[Status]:
        data = load_dataset(self.config.data)
        if data.has_image_files and not self.config.init and self._began_without_hashes():
            data = data.in_memory()
        return self.train_on(store, data.to(pick_device(device)))

    def _began_without_hashes(self) -> bool:
        """Then geoviz 0.1 began it, which decoded a folder whole and with no transform."""
        return self._has_model() and "training_hashes" not in (read_header(self.model_path) or {})

    def train_on(self, store: Store, data: Dataset) -> Steps[Status]:
        if self.config.init:
            hints = Hints(arch=self.config.arch or None)
            start = yield from open_subject(store, self.config.init, data, hints=hints, device=str(data.test.device))
            return (yield from self.train_from(store, start))
        return (yield from self._run(Trainer(self.config, data, store)))

    def train_from(self, store: Store, start: Subject) -> Steps[Status]:
        data = start.data.to(device_of(start.model))
        # The geodesics between epochs would take much of a timed run's minutes.
        return self._run(Trainer(self.config, data, store, watching=not self.config.minutes, given=start.model))

    def _run(self, trainer: Trainer) -> Steps[Status]:
        yield from trainer.prepare()
        if not self._began_on_the_data_of(trainer):
            raise data_has_changed(trainer.data)
        if self._has_final_weights():
            trainer.model.load_state_dict(Classifier.restored(*read_tensors(self.model_path)).state_dict())
            trainer.history = self.history if self.history.class_names else trainer.history
        else:
            yield from self._train(trainer)
        message = trainer.conclude()
        self.job.write("history", trainer.history)
        status = Status(state="diverged" if trainer.history.diverged else "finished", message=message)
        # The checkpoint goes only once the status no longer invites a resume.
        self.job.write("status", status)
        self._checkpoint_path.unlink(missing_ok=True)
        return status

    def _began_on_the_data_of(self, trainer: Trainer) -> bool:
        """As far as its history or its weights, whichever is left, can tell."""
        if self.history.class_names not in ((), trainer.history.class_names):
            return False
        if self.history.trained_on not in ("", trainer.history.trained_on):
            return False
        if not self._has_final_weights():
            return True
        model = Classifier.restored(*read_tensors(self.model_path))
        same_examples = not model.training_hashes or model.training_hashes == trainer.model.training_hashes
        return same_examples and model.card.class_names == trainer.model.card.class_names

    def _train(self, trainer: Trainer) -> Steps[None]:
        if self._checkpoint_path.is_file():
            with suppress(DamagedFileError):  # The same seed then trains the same epochs again.
                trainer.resume(*read_tensors(self._checkpoint_path))
                write_tensors(self.model_path, *trainer.model.saved())
        written = 0.0
        while not trainer.done:
            for progress in trainer.train_epoch():
                if time.monotonic() - written > _HISTORY_SECONDS:
                    samples = trainer.training_samples() or trainer.history.samples
                    self.job.write("history", trainer.history.model_copy(update={"samples": samples}))
                    written = time.monotonic()
                yield progress
            write_tensors(self._checkpoint_path, *trainer.checkpoint())
            write_tensors(self.model_path, *trainer.model.saved())
            self.job.write("history", trainer.history)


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


def train(*, store: Store | None = None, device: str = "auto", **config: Any) -> Run:
    """Train in this process and store the run. `config` are the settings of `geoviz train`."""
    store = store or Store.default()
    checked = TrainConfig(**config)
    pick_device(device)
    job = Run.create(store, checked)
    finish(run_job(store, job, device))
    return Run.read(job)

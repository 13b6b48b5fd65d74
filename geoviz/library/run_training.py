"""Training a stored run, from its start or from where it was stopped."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoviz.checkpoints.findings import Hints
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.jobs.running import run_job
from geoviz.library.opening import Subject, open_subject
from geoviz.library.runs import Run
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.steps import Steps, finish
from geoviz.store import Status, Store
from geoviz.store.files import DamagedFileError, read_header, read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer, data_has_changed

_HISTORY_SECONDS = 0.5


@dataclass(frozen=True)
class RunTraining:
    store: Store
    run: Run

    @property
    def _checkpoint_path(self) -> Path:
        return self.run.job.folder / "checkpoint.safetensors"

    def on_device(self, device: str) -> Steps[Status]:
        data = load_dataset(self.run.config.data)
        if data.has_image_files and not self.run.config.init and self._began_without_hashes():
            data = data.in_memory()
        return self.on_data(data.to(pick_device(device)))

    def _began_without_hashes(self) -> bool:
        """Then geoviz 0.1 began it, which decoded a folder whole and with no transform."""
        return self.run.has_model() and "training_hashes" not in (read_header(self.run.model_path) or {})

    def on_data(self, data: Dataset) -> Steps[Status]:
        config = self.run.config
        if config.init:
            hints = Hints(arch=config.arch or None)
            start = yield from open_subject(self.store, config.init, data, hints=hints, device=str(data.test.device))
            return (yield from self.from_model(start))
        return (yield from self._steps(Trainer(config, data, self.store)))

    def from_model(self, start: Subject) -> Steps[Status]:
        config = self.run.config
        data = start.data.to(device_of(start.model))
        # The geodesics between epochs would take much of a timed run's minutes.
        return self._steps(Trainer(config, data, self.store, watching=not config.minutes, given=start.model))

    def _steps(self, trainer: Trainer) -> Steps[Status]:
        yield from trainer.prepare()
        if not self._began_on_the_data_of(trainer):
            raise data_has_changed(trainer.data)
        if self._has_final_weights():
            trainer.model.load_state_dict(Classifier.restored(*read_tensors(self.run.model_path)).state_dict())
            trainer.history = self.run.history if self.run.history.class_names else trainer.history
        else:
            yield from self._train(trainer)
        message = trainer.conclude()
        self.run.job.write("history", trainer.history)
        status = Status(state="diverged" if trainer.history.diverged else "finished", message=message)
        # The checkpoint goes only once the status no longer invites a resume.
        self.run.job.write("status", status)
        self._checkpoint_path.unlink(missing_ok=True)
        return status

    def _has_final_weights(self) -> bool:
        """A run drops its checkpoint when it ends, so one with weights and no checkpoint has lost only its records."""
        ended = not self.run.history.class_names or self.run.clean_accuracy is not None
        return ended and self.run.has_model() and not self._checkpoint_path.exists()

    def _began_on_the_data_of(self, trainer: Trainer) -> bool:
        """As far as its history or its weights, whichever is left, can tell."""
        if self.run.history.class_names not in ((), trainer.history.class_names):
            return False
        if self.run.history.trained_on not in ("", trainer.history.trained_on):
            return False
        if not self._has_final_weights():
            return True
        model = Classifier.restored(*read_tensors(self.run.model_path))
        same_examples = not model.training_hashes or model.training_hashes == trainer.model.training_hashes
        return same_examples and model.card.class_names == trainer.model.card.class_names

    def _train(self, trainer: Trainer) -> Steps[None]:
        if self._checkpoint_path.is_file():
            with suppress(DamagedFileError):  # The same seed then trains the same epochs again.
                trainer.resume(*read_tensors(self._checkpoint_path))
                write_tensors(self.run.model_path, *trainer.model.saved())
        written = 0.0
        while not trainer.done:
            for progress in trainer.train_epoch():
                if time.monotonic() - written > _HISTORY_SECONDS:
                    samples = trainer.training_samples() or trainer.history.samples
                    self.run.job.write("history", trainer.history.model_copy(update={"samples": samples}))
                    written = time.monotonic()
                yield progress
            write_tensors(self._checkpoint_path, *trainer.checkpoint())
            write_tensors(self.run.model_path, *trainer.model.saved())
            self.run.job.write("history", trainer.history)


def train(*, store: Store | None = None, device: str = "auto", **config: Any) -> Run:
    """Train in this process and store the run. `config` are the settings of `geoviz train`."""
    store = store or Store.default()
    checked = TrainConfig(**config)
    pick_device(device)
    job = Run.create(store, checked)
    finish(run_job(store, job, device))
    return Run.read(job)

"""Training runs in the store."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import unknown
from geoviz.experiments.jobs import run_job
from geoviz.experiments.library import MODEL_FILE, RUNS
from geoviz.figures.table import Cell, Table
from geoviz.steps import Steps, finish
from geoviz.store import Job, Status, Store
from geoviz.store.files import read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.records import History
from geoviz.training.trainer import Trainer

_HISTORY_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    """A run as its folder has it at one moment."""

    job: Job
    config: TrainConfig
    status: Status
    history: History

    @classmethod
    def read(cls, job: Job) -> "Run":
        # The status first: by the time it says finished, the history is whole.
        return cls(job, TrainConfig(**job.config()), job.status(), History(**(job.read("history") or {})))

    @property
    def id(self) -> str:
        return self.job.id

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
            "seconds": sum(epoch.seconds for epoch in epochs),
            "config": self.config.model_dump(),
            "command": self.config.command(),
        }


def create_run(store: Store, config: TrainConfig, name: str | None = None) -> Job:
    return store.create(RUNS, name or f"{config.stem}-{secrets.token_hex(3)}", config)


def find_run(store: Store, name: str) -> Job:
    if job := store.job(RUNS, name):
        return job
    raise unknown("run", name, (job.id for job in store.jobs(RUNS) + store.gallery_jobs(RUNS)))


def train(*, store: Store | None = None, device: str = "auto", **config: Any) -> Run:
    """Train in this process and store the run. `config` are the settings of `geoviz train`."""
    store, checked = store or Store.default(), TrainConfig(**config)
    pick_device(device)
    job = create_run(store, checked)
    finish(run_job(store, job, device))
    return Run.read(job)


def work(store: Store, job: Job, device: str) -> Steps[Status]:
    return train_on(store, job, load_dataset(job.config()["data"]).to(pick_device(device)))


def train_on(store: Store, job: Job, data: Dataset) -> Steps[Status]:
    trainer, checkpoint = Trainer(TrainConfig(**job.config()), data, store), job.folder / "checkpoint.safetensors"
    yield from trainer.prepare()
    if checkpoint.is_file():
        trainer.resume(*read_tensors(checkpoint))
    written = 0.0
    while not trainer.done:
        for progress in trainer.train_epoch():
            if time.monotonic() - written > _HISTORY_SECONDS:
                samples = trainer.training_samples() or trainer.history.samples
                job.write("history", trainer.history.model_copy(update={"samples": samples}))
                written = time.monotonic()
            yield progress
        write_tensors(job.folder / MODEL_FILE, *trainer.model.saved())
        write_tensors(checkpoint, *trainer.checkpoint())
        job.write("history", trainer.history)
    message = trainer.conclude()
    job.write("history", trainer.history)
    status = Status(state="diverged" if trainer.history.diverged else "finished", message=message)
    # The checkpoint goes only once the status no longer invites a resume.
    job.write("status", status)
    checkpoint.unlink()
    return status


def runs_table(runs: list[Run]) -> Table:
    rows: list[list[Cell]] = []
    for run in runs:
        config, done = run.config, len(run.history.epochs)
        network = config.arch + " + wdc" * (config.head == "wdc")
        rows.append(
            [run.id, run.status.state, run.clean_accuracy, config.data, network, config.method, config.seed, done]
        )
    columns = ["Run", "State", "Accuracy", "Data", "Network", "Method", "Seed", "Epochs"]
    return Table(columns, rows, {"Accuracy": ".1%", "Seed": "d"})

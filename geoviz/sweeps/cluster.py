"""Slots on Dask workers. They share no disk with the caller: data goes out and runs come back, as bytes and JSON."""

import json
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from safetensors.torch import load, save

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError
from geoviz.library.model_files import MODEL_FILE, RUNS
from geoviz.library.runs import Run
from geoviz.steps import Progress, follow
from geoviz.store import Job, Store
from geoviz.store.files import write_atomically
from geoviz.sweeps.plan import Trial
from geoviz.sweeps.results import TrialResult
from geoviz.sweeps.slots import Slot, WorkerLostError, devices_for
from geoviz.sweeps.trial import run_name, run_trial

_RUN_FILES = (MODEL_FILE, "history.json", "status.json")  # The status last, since it says that the rest is whole.
Files = dict[str, bytes]


@contextmanager
def cluster_slots(store: Store, address: str, device: str) -> Iterator[Callable[[], list[Slot]]]:
    """Yields a function that gives the slots of the workers that are there just now."""
    try:
        from distributed import Client
    except ImportError:
        raise UserError('A scheduler (--scheduler) needs Dask. Install the extra: pip install ".[dask]".') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler (--scheduler) answers at {address}. Check the address.") from None
    known: dict[str, list[Slot]] = {}

    def slots() -> list[Slot]:
        present = client.nthreads()
        for worker in present.keys() - known.keys():
            devices = client.run(devices_for, device, workers=[worker], on_error="return").get(worker)
            if isinstance(devices, ImportError):
                raise UserError(f"The worker {worker} can't import geoviz ({devices}). Install it there.")
            if isinstance(devices, list):
                sent: dict[str, Any] = {}
                known[worker] = [_RemoteSlot(client, store, worker, each, sent) for each in devices[: present[worker]]]
        return [slot for worker in present for slot in known.get(worker, [])]

    with client:
        yield slots


class _RemoteSlot:
    def __init__(self, client: Any, store: Store, worker: str, device: str, sent: dict[str, Any]) -> None:
        self.client = client
        self.store = store
        self.worker = worker
        self.device = device
        self.sent = sent  # the data sets that this worker has, by name
        self.progress: Progress | None = Progress(stage=f"On {worker}", fraction=0)

    def start(self, trial: Trial, data: Dataset) -> None:
        self.trial = trial
        self.run = run_name(self.store, trial, data)
        self.future: Any = None
        job = self.store.job(RUNS, self.run)
        try:
            if data.name not in self.sent:
                self.sent[data.name] = self.client.scatter(_packed(data), workers=[self.worker], hash=False, timeout=10)
        except OSError:  # `result` reports the loss.
            return
        about = {field.name: getattr(data, field.name) for field in fields(data) if field.type is not Split}
        given = (trial.model_dump_json(), json.dumps(about), self.sent[data.name], _files(job), self.device)
        self.future = self.client.submit(_remote_trial, *given, workers=[self.worker], pure=False)

    def result(self) -> TrialResult | None:
        if self.future is not None and not self.future.done() and self.worker in self.client.nthreads():
            return None
        try:
            if self.future is None or not self.future.done():
                raise ConnectionError("it left the cluster")
            answer, files = self.future.result(timeout=600)
        except (Exception, CancelledError) as error:
            self.future = None
            self.sent.clear()  # A worker may come back at the same address, without the data.
            raise WorkerLostError(f"{type(error).__name__}: {error}"[:300]) from None
        _keep(self.store, self.trial, self.run, files)
        # A folder's images arrive there as tensors, which give the run another name.
        return TrialResult.model_validate_json(answer).model_copy(update={"run": self.run})


def _packed(data: Dataset) -> bytes:
    parts = {"x0": data.train.stored, "y0": data.train.labels, "x1": data.test.stored, "y1": data.test.labels}
    return save({name: tensor.contiguous().clone() for name, tensor in parts.items()})


def _is_done(job: Job) -> bool:
    with suppress(UserError):
        return Run.read(job).status.done
    return False


def _files(job: Job | None) -> Files:
    return {name: (job.folder / name).read_bytes() for name in _RUN_FILES} if job and _is_done(job) else {}


def _keep(store: Store, trial: Trial, run: str, files: Files) -> None:
    if files and not _is_done(job := Run.create(store, trial.config, run)):
        with job.claimed():
            for name in _RUN_FILES:
                write_atomically(job.folder / name, files[name])


def _remote_trial(trial_json: str, about: str, tensors: bytes, trained: Files, device: str) -> tuple[str, Files]:
    from distributed import get_worker

    worker = get_worker()
    trial = Trial.model_validate_json(trial_json)
    parts = load(tensors)
    splits = {"train": Split(parts["x0"], parts["y0"]), "test": Split(parts["x1"], parts["y1"])}
    details = json.loads(about)
    data = Dataset(**details | splits | {"class_names": tuple(details["class_names"])})
    store = Store(Path(worker.local_directory) / "geoviz")
    key = worker.get_current_task()

    def stop_if_unwanted(progress: Progress) -> None:
        if worker.state.tasks[key].state == "cancelled":  # Dask can't stop a thread, so the trial stops itself.
            raise InterruptedError

    _keep(store, trial, run_name(store, trial, data), trained)
    result = follow(run_trial(store, trial, data, device), stop_if_unwanted)
    return result.model_dump_json(), {} if trained else _files(store.job(RUNS, result.run))

"""Slots on Dask workers. They share no disk with the caller: models and data go out, and runs come back, as bytes."""

from asyncio import CancelledError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geoviz.data import example_hashes
from geoviz.data.dataset import Dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.running import explanation, run_job
from geoviz.library.model_files import MODEL_FILE
from geoviz.library.opening import Subject
from geoviz.library.runs import Run
from geoviz.measures.measurement import Statistic
from geoviz.registry import used_by
from geoviz.steps import Progress, Steps, follow
from geoviz.store import Job, Status, Store
from geoviz.store.files import content_key, read_tensors, write_atomically, write_tensors
from geoviz.sweeps.parcels import (
    Parcel,
    install_code,
    packed_code,
    packed_data,
    packed_model,
    unpacked_data,
    unpacked_subject,
)
from geoviz.sweeps.plan import Trial
from geoviz.sweeps.slots import Slot, SteppedSlot, devices_for
from geoviz.sweeps.trial import ThisMachine, WorkerLostError
from geoviz.training.config import TrainConfig

_STAY_BEHIND = ("config.json", "status.json", "checkpoint.safetensors")
_DATA_SETS_KEPT = 3  # on a worker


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
    known: dict[str, list[SteppedSlot]] = {}

    def slots() -> list[Slot]:
        present = client.nthreads()
        for worker in present.keys() - known.keys():
            devices = client.run(devices_for, device, workers=[worker], on_error="return").get(worker)
            if isinstance(devices, ImportError):
                raise UserError(f"The worker {worker} can't import geoviz ({devices}). Install it there.")
            if isinstance(devices, list):
                sent: dict[str, Any] = {}
                machines = [_Worker(client, worker, each, sent) for each in devices[: present[worker]]]
                known[worker] = [SteppedSlot(store, "cpu", machine) for machine in machines]
        return [slot for worker in present for slot in known.get(worker, [])]

    with client:
        try:
            yield slots
        finally:
            for each in known.values():
                for slot in each:
                    slot.close()


class _Worker:
    """One device of a Dask worker, as a trial's machine."""

    def __init__(self, client: Any, address: str, device: str, sent: dict[str, Any]) -> None:
        self.client = client
        self.address = address
        self.device = device
        self.sent = sent  # the data sets that this worker has

    def train(self, job: Job, data: Dataset, start: Subject | None) -> Steps[Status]:
        config = job.read("config", TrainConfig)
        if start is None:
            data.require_labels()
        data = start.data if start else data.for_training()
        code = packed_code(used_by(config.method, start.model.card.arch if start else config.arch))
        status, files = yield from self._call(_train, code, data, start, config.model_dump_json(), job.id)
        for name, content in files.items():
            write_atomically(job.folder / Path(name).name, content)
        if data.transform:
            _remember_files(job, data, start)
        return Status.model_validate_json(status)

    def measure(self, trial: Trial, subject: Subject) -> Steps[dict[str, Statistic]]:
        code = packed_code([*used_by(trial.config.method, trial.config.arch), *used_by("", subject.model.card.arch)])
        found = yield from self._call(_measure, code, subject.data, subject, trial.model_dump_json())
        return {title: Statistic.model_validate_json(each) for title, each in found.items()}

    def _call(
        self, work: Callable[..., Steps[Any]], code: bytes, data: Dataset, subject: Subject | None, *more: str
    ) -> Steps[Any]:
        key = content_key(data.name, data.train.fingerprint, data.test.fingerprint, data.class_names, data.undivided)
        parcel = None if key in self.sent else packed_data(data)
        model = packed_model(subject) if subject else None
        try:
            if parcel:
                self.sent[key] = self._scattered(parcel)
            given = (work, code, self.sent[key], model and self._scattered(model), self.device, *more)
            future = self.client.submit(_on_worker, *given, workers=[self.address], pure=False)
            for old in list(self.sent)[:-_DATA_SETS_KEPT]:
                del self.sent[old]
            while not future.done():
                if self.address not in self.client.nthreads():
                    raise ConnectionError("it left the cluster")
                yield Progress(stage=f"On {self.address}", fraction=0)
            answer, problem = future.result(timeout=600)
        except (Exception, CancelledError) as error:
            self.sent.clear()  # A worker may come back at the same address, without the data.
            raise WorkerLostError(f"{type(error).__name__}: {error}"[:300]) from None
        if problem:
            raise UserError(problem)
        return answer

    def _scattered(self, parcel: Parcel) -> Any:
        return self.client.scatter([parcel], workers=[self.address], hash=False, timeout=10)[0]


def _remember_files(job: Job, data: Dataset, start: Subject | None) -> None:
    """The worker saw only pixels, but a model that resizes photographs knows its training examples by their files."""
    tensors, header = read_tensors(job.folder / MODEL_FILE)
    hashes = (start.model.training_hashes if start else b"") + example_hashes.hashes_of(data.divided().train)
    write_tensors(job.folder / MODEL_FILE, tensors, header | {"training_hashes": example_hashes.as_text(hashes)})


def _on_worker(
    work: Callable[..., Steps[Any]], code: bytes, data: Parcel, model: Parcel | None, device: str, *more: str
) -> tuple[Any, str]:
    """The answer, or why there is none. Whatever raises instead counts as the loss of the worker."""
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def stop_if_unwanted(progress: Progress) -> None:
        if worker.state.tasks[key].state == "cancelled":  # Dask can't stop a thread, so the trial stops itself.
            raise InterruptedError

    try:
        install_code(code)
        machine = ThisMachine(Store(Path(worker.local_directory) / "geoviz"), device)
        dataset = unpacked_data(data)
        subject = model and unpacked_subject(model, dataset, pick_device(device))
        return follow(work(machine, dataset, subject, *more), stop_if_unwanted), ""
    except Exception as error:
        return None, explanation(error)


def _train(
    machine: ThisMachine, data: Dataset, start: Subject | None, config: str, name: str
) -> Steps[tuple[str, dict[str, bytes]]]:
    job = Run.create(machine.store, TrainConfig.model_validate_json(config), name)
    status = yield from run_job(machine.store, job, work=lambda: machine.train(job, data, start), wait=True)
    files = {path.name: path.read_bytes() for path in job.folder.glob("[!.]*.*") if path.name not in _STAY_BEHIND}
    return status.model_dump_json(), files


def _measure(machine: ThisMachine, data: Dataset, subject: Subject, trial: str) -> Steps[dict[str, str]]:
    found = yield from machine.measure(Trial.model_validate_json(trial), subject)
    return {title: each.model_dump_json() for title, each in found.items()}

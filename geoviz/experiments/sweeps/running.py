"""Sweeps in the store, and the loop that hands their trials to slots."""

import re
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from geoviz.data import cifar10c
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.jobs import run_job
from geoviz.experiments.sweeps.cluster import cluster_slots
from geoviz.experiments.sweeps.plan import Sweep, Trial
from geoviz.experiments.sweeps.reading import read_sweep
from geoviz.experiments.sweeps.results import Results, TrialResult
from geoviz.experiments.sweeps.slots import Slot, WorkerLostError, local_slots
from geoviz.paths import data_folder
from geoviz.settings import Record
from geoviz.steps import Progress, Steps, duration, finish
from geoviz.store import Job, Status, Store
from geoviz.store.store import content_key

SWEEPS = "sweeps"
_TRIES = 3
_WAIT_FOR_WORKERS_SECONDS = 300


class SweepRequest(Record):
    sweep: Sweep
    command: str


@dataclass(frozen=True)
class StoredSweep:
    job: Job
    sweep: Sweep
    command: str
    status: Status
    results: list[TrialResult]

    @classmethod
    def read(cls, job: Job) -> "StoredSweep":
        request, status = SweepRequest(**job.config()), job.status()
        return cls(job, request.sweep, request.command, status, list(_results(job).values()))


def _results(job: Job) -> dict[str, TrialResult]:
    return dict(Results(**(job.read("results") or {})).trials)


def sweep_job(store: Store, sweep: Sweep, command: str, data_of: Callable[[str], Dataset] = load_dataset) -> Job:
    """Named after what it asks and the data that it asks it of, so that the same request finds it again."""
    sets = map(data_of, sorted({trial.config.data for trial in sweep.trials()}))
    key = content_key(sweep.model_dump(mode="json"), [(d.train.fingerprint, d.test.fingerprint) for d in sets])
    stem = re.sub(r"[^a-z0-9]+", "-", sweep.title.partition(":")[0].lower())[:30].strip("-") or "sweep"
    return store.job_for(SWEEPS, f"{stem}-{key[:8]}", SweepRequest(sweep=sweep, command=command))


def sweep(
    file: str | Path,
    *,
    store: Store | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> StoredSweep:
    """Run what is left of the sweep in this TOML file."""
    store = store or Store.default()
    job = sweep_job(store, read_sweep(Path(file)), f"geoviz sweep {Path(file).name}")
    finish(run_job(store, job, device, work=partial(work, workers=workers, scheduler=scheduler)))
    return StoredSweep.read(job)


def work(
    store: Store, job: Job, device: str, workers: int | None = None, scheduler: str | None = None
) -> Steps[Status]:
    trials, found = SweepRequest(**job.config()).sweep.trials(), _results(job)

    def keep(trial: Trial, result: TrialResult) -> None:
        found[trial.key] = result
        job.write("results", Results(trials={each.key: found[each.key] for each in trials if each.key in found}))

    with ExitStack() as stack:
        if scheduler:
            slots = stack.enter_context(cluster_slots(store, scheduler, device))
        else:
            pick_device(device)
            if (perturbed := trials[0].measures.perturbed) and perturbed.cifar10c:  # before any training
                next(cifar10c.corrupted_splits(data_folder() / cifar10c.FOLDER, 1))
            slots = stack.enter_context(local_slots(store, device, workers)).copy
        waiting = deque(trial for trial in trials if trial.key not in found or found[trial.key].error)
        yield from _dispatch(waiting, len(trials), slots, keep)
    if failed := [trial for trial in trials if found[trial.key].error]:
        first = f"{failed[0].title}: {found[failed[0].key].error}"
        return Status(state="failed", message=f"{len(failed)} of {len(trials)} trials failed. The first was {first}")
    return Status(state="finished")


def _dispatch(
    waiting: deque[Trial], total: int, slots: Callable[[], list[Slot]], keep: Callable[[Trial, TrialResult], None]
) -> Steps[None]:
    busy: dict[Slot, Trial] = {}
    losses, loaded, to_do = Counter[str](), lru_cache(maxsize=2)(load_dataset), len(waiting)
    started = manned = time.monotonic()
    while waiting or busy:
        for slot in slots():
            if waiting and slot not in busy:
                busy[slot] = waiting.popleft()
                slot.start(busy[slot], loaded(busy[slot].config.data))
        if busy:
            manned = time.monotonic()
        elif time.monotonic() - manned > _WAIT_FOR_WORKERS_SECONDS:
            raise UserError("The scheduler has had no worker for five minutes. Start one, and repeat the command.")
        yield _progress(busy, len(waiting), to_do, total, time.monotonic() - started)
        time.sleep(0.05)
        for slot, trial in list(busy.items()):
            try:
                result = slot.result()
            except WorkerLostError as loss:
                losses[trial.key] += 1
                if losses[trial.key] < _TRIES:
                    waiting.appendleft(busy.pop(slot))
                    continue
                problem = f"Its worker died {_TRIES} times ({loss})."
                result = TrialResult(row=trial.row, seed=trial.config.seed, error=problem)
            if result:
                keep(busy.pop(slot), result)


def _progress(busy: dict[Slot, Trial], waiting: int, to_do: int, total: int, seconds: float) -> Progress:
    left = waiting + len(busy)
    doing = [f"{trial.title}. {_stage(slot.progress)}" for slot, trial in busy.items()]
    return Progress(
        stage=f"{total - left} of {total} trials done. {doing[0] if doing else 'Waiting for a worker'}",
        fraction=1 - left / total,
        seconds_left=seconds / (to_do - left + len(busy) / 2) * (left - len(busy) / 2) if left < to_do else None,
    )


def _stage(step: Progress | None) -> str:
    """With its own time left, since the sweep's bar stands still during a trial."""
    if step and step.seconds_left:
        return f"{step.stage} (up to {duration(step.seconds_left)} more)"
    return step.stage if step else "Starting"

"""Sweeps in the store, and the loop that hands their trials to slots."""

import re
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path

from geoviz.data import cifar10c
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.protocol import StoredJob
from geoviz.jobs.running import run_job
from geoviz.library.housekeeping import current_run_name
from geoviz.library.hub import fetch_with_a_bar
from geoviz.library.opening import Subject
from geoviz.measures.attack import Attack
from geoviz.measures.deepwdc_suites import Perturbed
from geoviz.measures.defaults import is_colour
from geoviz.paths import data_folder
from geoviz.plugins import reaches_other_processes
from geoviz.registry import REGISTERED, Registration, used_by
from geoviz.settings import Record
from geoviz.steps import Progress, Steps, duration, finish
from geoviz.store import Status, Store
from geoviz.store.files import content_key
from geoviz.sweeps.cluster import cluster_slots
from geoviz.sweeps.plan import Sweep, Trial
from geoviz.sweeps.reading import read_sweep
from geoviz.sweeps.results import Results, TrialResult
from geoviz.sweeps.slots import Slot, local_slots
from geoviz.sweeps.trial import WorkerLostError

# Sweeps are named after a dump that has these tables even where they are not asked for.
_UNASKED: dict[str, object] = {"attack": [], "certify": [], "geodesic": None, "perturbed": None}
_TRIES = 3
_WAIT_FOR_WORKERS_SECONDS = 300


class SweepRequest(Record):
    sweep: Sweep
    command: str
    key: str = ""  # of all that decides the results

    @classmethod
    def of(
        cls,
        sweep: Sweep,
        command: str,
        data_of: Callable[[str], Dataset] = load_dataset,
        subjects: Sequence[Subject] = (),
    ) -> "SweepRequest":
        """`subjects` are its `sources`, opened."""
        sets = [data_of(name) for name in sorted({trial.config.data for trial in sweep.trials()})]
        fingerprints = [(data.train.fingerprint, data.test.fingerprint) for data in sets]
        # Only what differs from the first release adds to the key, so that its sweeps are still found.
        changes: dict[str, object] = {step.kind: step.version for step in sweep.all_steps() if step.version > 1}
        if any(step.eps is None for step in sweep.steps(Attack)) and any(is_colour(data.spec) for data in sets):
            changes["default eps"] = "colour"
        if subjects:
            changes["weights"] = [subject.digest for subject in subjects]
        if code := _registrations(sweep.trials()):
            changes["code"] = sorted(each.revision for each in code)
        key = content_key(_UNASKED | sweep.model_dump(mode="json"), fingerprints, *changes.items())
        return cls(sweep=sweep, command=command, key=key)


class StoredSweep(StoredJob[SweepRequest, Results]):
    kind = "sweeps"
    request_type = SweepRequest
    result_type = Results
    result_name = "results"

    @classmethod
    def id_for(cls, request: SweepRequest) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", request.sweep.title.partition(":")[0].lower())[:30].strip("-") or "sweep"
        return f"{stem}-{request.key[:8]}"

    @property
    def sweep(self) -> Sweep:
        return self.request.sweep

    @property
    def command(self) -> str:
        return self.request.command

    @cached_property
    def results(self) -> list[TrialResult]:
        """Its trials so far, each with its run's current name."""
        store = Store(self.job.folder.parents[1])
        trials = self.result.trials.values() if self.result else ()
        return [trial.model_copy(update={"run": current_run_name(store, trial.run)}) for trial in trials]

    def is_complete(self, result: Results) -> bool:
        return len(result.trials) == self.sweep.trial_count()

    def work(
        self, store: Store, device: str, workers: int | None = None, scheduler: str | None = None
    ) -> Steps[Status]:
        trials = self.sweep.trials()
        found = dict(self.result.trials) if self.result else {}

        def keep(trial: Trial, result: TrialResult) -> None:
            found[trial.key] = result
            in_order = {each.key: found[each.key] for each in trials if each.key in found}
            self.job.write("results", Results(trials=in_order))

        with ExitStack() as stack:
            if scheduler:
                slots = stack.enter_context(cluster_slots(store, scheduler, device))
            else:
                pick_device(device)
                if any(step.cifar10c for step in self.sweep.steps(Perturbed)):  # Fail before any training.
                    next(cifar10c.corrupted_splits(data_folder() / cifar10c.FOLDER, 1))
                slots = stack.enter_context(local_slots(store, device, workers, _stay_here(trials, workers))).copy
            waiting = deque(trial for trial in trials if trial.key not in found or found[trial.key].error)
            yield from _dispatch(waiting, len(trials), slots, keep)
        if failed := [trial for trial in trials if found[trial.key].error]:
            first = f"{failed[0].title}: {found[failed[0].key].error}"
            message = f"{len(failed)} of {len(trials)} trials failed. The first was {first}"
            return Status(state="failed", message=message)
        return Status(state="finished")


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
    plan = read_sweep(Path(file))
    subjects = []
    for model, data in plan.sources():
        fetch_with_a_bar(model.source)
        subjects.append(finish(model.open(store, load_dataset(data), device)))
    job = StoredSweep.create(store, SweepRequest.of(plan, f"geoviz sweep {Path(file).name}", subjects=subjects))
    finish(run_job(store, job, work=lambda: StoredSweep.read(job).work(store, device, workers, scheduler)))
    return StoredSweep.read(job)


def _registrations(trials: list[Trial]) -> list[Registration]:
    wanted = {(trial.config.method, trial.config.arch) for trial in trials}
    return list({each.kind + each.name: each for names in wanted for each in used_by(*names)}.values())


def _stay_here(trials: list[Trial], workers: int | None) -> bool:
    """Whether they may need code that no other process can import."""
    needed = _registrations(trials)
    if any(trial.given or trial.start for trial in trials):
        needed += [each for each in REGISTERED.values() if each.kind == "architecture"]
    names = sorted({each.name for each in needed if not reaches_other_processes(each)})
    if names and (workers or 1) > 1:
        warnings.warn(
            f"No other process can import {', '.join(names)}, so the trials run one at a time in this one. For more at "
            "once, define it at the top level of a module.",
            stacklevel=2,
        )
    return bool(names)


def _dispatch(
    waiting: deque[Trial], total: int, slots: Callable[[], list[Slot]], keep: Callable[[Trial, TrialResult], None]
) -> Steps[None]:
    busy: dict[Slot, Trial] = {}
    losses: Counter[str] = Counter()  # of a worker, for each trial
    loaded = lru_cache(maxsize=2)(load_dataset)
    to_do = len(waiting)
    started = last_busy = time.monotonic()
    while waiting or busy:
        for slot in slots():
            if waiting and slot not in busy:
                busy[slot] = waiting.popleft()
                slot.start(busy[slot], loaded(busy[slot].config.data))
        if busy:
            last_busy = time.monotonic()
        elif time.monotonic() - last_busy > _WAIT_FOR_WORKERS_SECONDS:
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

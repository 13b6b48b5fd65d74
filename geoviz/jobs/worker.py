"""The detached process that empties a store's queue, and stays warm for a while afterwards."""

import os
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from geoviz.errors import UserError
from geoviz.jobs.protocol import KINDS, reopen_if_damaged
from geoviz.jobs.running import run_job
from geoviz.plugins import child_environment, load_plugins, worker_name
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.job import is_locked

_IMPORTED_LATE = ("scipy.optimize", "torchvision", "onnx")  # torchvision brings what the first optimiser needs too
_AT_ONCE = {"runs": 1, "hardenings": 1, "sweeps": 1, "imports": 2}
_IDLE_SECONDS = 900
_ORPHAN_SECONDS = 60  # longer than a worker takes to start
_TURN_SECONDS = 0.05
_HEAD_START_SECONDS = 3  # A new job has the worker to itself for this long, so that its first results come at once.


def submit(store: Store, job: Job) -> None:
    reopen_if_damaged(job)
    store.enqueue(job, worker_name())
    ensure_worker(store)


def ensure_worker(store: Store) -> None:
    (home := store.worker_home).mkdir(parents=True, exist_ok=True)
    name = worker_name()
    if is_locked(_lock(home, name)):
        return
    with (home / "worker.log").open("ab") as log:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "geoviz.jobs.worker", str(home), name],
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )


def _lock(home: Path, name: str) -> Path:
    return home / (f"worker-{name}.lock" if name else "worker.lock")


def _queue(store: Store, name: str) -> dict[Path, Job]:
    """This worker's share of the queue. It takes over a ticket whose own worker has been gone for a while."""
    own = {}
    for ticket, job in store.queue().items():
        stamp, _, rest = ticket.name.partition(".")
        queued_at, _, owner = stamp.partition("-")
        if owner == name:
            own[ticket] = job
        elif time.time_ns() - int(queued_at) > _ORPHAN_SECONDS * 10**9 and not is_locked(_lock(store.root, owner)):
            with suppress(FileNotFoundError):
                own[ticket.rename(ticket.with_name(f"{queued_at}-{name}.{rest}"))] = job
    return own


@dataclass
class _Task:
    steps: Steps[Status]
    ticket: Path
    seconds: float


def serve(store: Store, idle_seconds: float = _IDLE_SECONDS, name: str = "") -> None:
    """Runs train one at a time, in order. Other jobs take turns with them, so a long run never blocks a page."""
    tasks: dict[Job, _Task] = {}
    busy = time.monotonic()
    while time.monotonic() - busy < idle_seconds and store.root.is_dir():
        for ticket, job in _queue(store, name).items():
            ahead = [other for other in tasks if other.kind == job.kind and _can_wait(other) <= _can_wait(job)]
            if job not in tasks and len(ahead) < _AT_ONCE.get(job.kind, 8):
                steps = run_job(store.of_job(job), job, ticket=ticket)
                tasks[job] = _Task(steps, ticket, _starting_seconds([task.seconds for task in tasks.values()]))
        if not tasks:
            time.sleep(0.03)
            continue
        job = min(tasks, key=lambda job: (_can_wait(job), tasks[job].seconds))
        if not _take_turn(tasks[job]):
            _settle(job, tasks.pop(job).ticket)
        busy = time.monotonic()


def _can_wait(job: Job) -> bool:
    return job.low_priority_file.exists() and not job.stop_file.exists()


def _starting_seconds(others: list[float]) -> float:
    """The task that has had the least time goes next, so a new one starts behind all others."""
    return min([max(others, default=0) - _HEAD_START_SECONDS, *others])


def _settle(job: Job, ticket: Path) -> None:
    """A job that failed before it could take its ticket mustn't seem to be waiting for ever."""
    if ticket.exists() and job.exists():
        with suppress(UserError, OSError), job.claimed() as status:
            if status.state == "queued":
                (job.folder / "status.json").unlink()  # On a full disk, no status still reads as interrupted.
                job.write("status", Status(state="failed", message="It could not be started; see worker.log."))
    ticket.unlink(missing_ok=True)


def _take_turn(task: _Task) -> bool:
    """Whether the task has more to do."""
    started = time.monotonic()
    try:
        while time.monotonic() - started < _TURN_SECONDS:
            next(task.steps)
    except StopIteration:
        return False
    except Exception:  # The job's status has the reason, and the other jobs go on.
        traceback.print_exc()
        return False
    task.seconds += time.monotonic() - started
    return True


def _warm_up(store: Store, name: str) -> None:
    """Loads what jobs will need, for as long as none is waiting."""
    for module in (*(name.partition(":")[0] for name in KINDS.values()), *_IMPORTED_LATE):
        if _queue(store, name):
            return
        import_module(module)
    import_module("geoviz.graph.compiling").load_kernel()


def _load_plugins() -> None:
    try:
        load_plugins()
    except UserError:  # Then the jobs that need one fail with a reason, where they would else wait for ever.
        traceback.print_exc()


def main(store: Store, name: str) -> None:
    if hasattr(os, "nice"):
        os.nice(2)  # Pages come first.
    with suppress(Timeout):
        while True:
            with FileLock(_lock(store.root, name), timeout=0.5):
                _lock(store.root, name).with_suffix(".pid").write_text(str(os.getpid()))
                _load_plugins()
                _warm_up(store, name)
                serve(store, name=name)
            # A job that arrived as the lock was being freed started no other worker.
            if not _queue(store, name):
                return


if __name__ == "__main__":
    main(Store(Path(sys.argv[1])), sys.argv[2])

"""A slot is a place where one trial runs at a time. Here: processes on this machine, or this process."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import torch

from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.plugins import child_environment, load_plugins
from geoviz.steps import Progress, Steps, follow
from geoviz.store import Store
from geoviz.sweeps.plan import Trial
from geoviz.sweeps.results import TrialResult
from geoviz.sweeps.trial import Machine, WorkerLostError, run_trial

_TURN_SECONDS = 1


class Slot(Protocol):
    progress: Progress | None

    def start(self, trial: Trial, data: Dataset) -> None: ...

    def result(self) -> TrialResult | None:
        """None while the trial runs. Raises `WorkerLostError`."""


def devices_for(device: str) -> list[str]:
    """One trial to each GPU."""
    if device in ("auto", "cuda") and torch.cuda.device_count() > 0:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [device]


class ProcessSlot:
    """A child that takes trials as lines of JSON, so that a crash or the out-of-memory killer costs only a restart."""

    def __init__(self, store: Store, device: str, threads: int) -> None:
        self.command = [sys.executable, "-P", "-m", __name__, str(store.root), device, str(threads)]
        self.progress: Progress | None = None
        self._process: subprocess.Popen[str] | None = None
        self._result: TrialResult | None = None

    def start(self, trial: Trial, data: Dataset) -> None:
        if self._process is None or self._process.poll() is not None:
            # In a session of its own, so that Ctrl-C reaches only the sweep, which then ends it.
            self._process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
                env=child_environment(),
            )
        self.progress = None
        self._result = None
        self._reader = threading.Thread(target=self._send_and_read, args=(self._process, trial), daemon=True)
        self._reader.start()

    def _send_and_read(self, process: "subprocess.Popen[str]", trial: Trial) -> None:
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            print(trial.model_dump_json(), file=process.stdin, flush=True)
            for message in map(json.loads, process.stdout):
                if "stage" not in message:
                    self._result = TrialResult(**message)
                    return
                self.progress = Progress(**message)

    def result(self) -> TrialResult | None:
        if not self._reader.is_alive() and self._result is None:
            self.close()
            raise WorkerLostError("perhaps it lacked memory; try a smaller batch size")
        return self._result

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


class SteppedSlot:
    """Its trial goes on in this process, for a turn whenever it is asked for its result."""

    def __init__(self, store: Store, device: str, machine: Machine | None = None) -> None:
        """With a `machine` the trial mostly waits for it, so a turn is one step."""
        self.store = store
        self.device = device
        self.machine = machine
        self.progress: Progress | None = None
        self._steps: Steps[TrialResult] | None = None

    def start(self, trial: Trial, data: Dataset) -> None:
        self.progress = None
        self._steps = run_trial(self.store, trial, data, self.device, self.machine)

    def result(self) -> TrialResult | None:
        assert self._steps
        end_of_turn = time.monotonic() + (0 if self.machine else _TURN_SECONDS)
        try:
            self.progress = next(self._steps)
            while time.monotonic() < end_of_turn:
                self.progress = next(self._steps)
        except StopIteration as end:
            return end.value
        return None

    def close(self) -> None:
        if self._steps:
            self._steps.close()


@contextmanager
def local_slots(store: Store, device: str, workers: int | None, in_this_process: bool = False) -> Iterator[list[Slot]]:
    devices = devices_for(device)
    count = workers or len(devices)
    threads = max(1, torch.get_num_threads() // count)
    slots: list[ProcessSlot | SteppedSlot] = [SteppedSlot(store, device)]
    if not in_this_process:
        slots = [ProcessSlot(store, devices[index % len(devices)], threads) for index in range(count)]
    try:
        yield [*slots]
    finally:
        for slot in slots:
            slot.close()


def _serve(store: Store, device: str) -> None:
    """Ends when the sweep does, since its pipes then close."""
    answers = os.fdopen(os.dup(1), "w")
    load_cached = lru_cache(maxsize=1)(load_dataset)
    os.dup2(2, 1)  # What a library prints mustn't mix with the answers.
    load_plugins()

    def send(message: Progress | TrialResult) -> None:
        print(message.model_dump_json(), file=answers, flush=True)

    with suppress(BrokenPipeError):
        for trial in map(Trial.model_validate_json, sys.stdin):
            steps = run_trial(store, trial, load_cached(trial.config.data), device)
            result = follow(steps, watch=send)
            send(result)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[3]))
    _serve(Store(Path(sys.argv[1])), sys.argv[2])

"""Trains one run while its process is killed, or its disk is full, at random moments. Prints the kills that landed.

A program of its own, since it forks. Usage: python -m tests.breaking.killing HOME KILLS
"""

import errno
import io
import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch

import geoviz
from geoviz.jobs.worker import serve
from geoviz.library import run_training
from geoviz.library.runs import Run
from geoviz.store import Store
from geoviz.store.files import read_json, read_tensors
from geoviz.training.config import TrainConfig
from tests.helpers import small


def asked_and_served(store, config, full_disk):
    """What the server does, and then the worker."""
    if full_disk:
        real, left = os.fsync, [random.randrange(12)]

        def fsync(file):
            left[0] -= 1
            if left[0] < 0:
                os.ftruncate(file, 10)
                raise OSError(errno.ENOSPC, "No space left on device")
            real(file)

        os.fsync, sys.stderr = fsync, io.StringIO()
    with suppress(OSError, geoviz.UserError):
        store.enqueue(store.job("runs", "victim") or Run.create(store, config, "victim"))
        serve(store, idle_seconds=0.01)


def main(home, kills):
    torch.set_num_threads(1)
    data, store = small(geoviz.load_dataset(), 64, 20), Store(home)
    run_training.load_dataset = lambda name: data
    config = TrainConfig(arch="mlp-small", method="gaussian+geodesic", epochs=kills, batch_size=32, lr=0.001)
    unbroken = geoviz.train(store=store, device="cpu", **config.model_dump())
    epoch_seconds, epochs, landed = sum(each.seconds for each in unbroken.history.epochs) / config.epochs, 0, 0
    for turn in range(kills):
        random.seed(turn)
        if (child := os.fork()) == 0:
            asked_and_served(store, config, full_disk=turn % 4 == 3)
            os._exit(0)
        time.sleep(random.uniform(0, 0.03 + 5 * epoch_seconds))
        os.kill(child, signal.SIGKILL)
        landed += os.waitpid(child, 0)[1] == signal.SIGKILL
        if job := store.job("runs", "victim"):
            for path in job.folder.glob("[!.]*.*"):
                (read_json if path.suffix == ".json" else read_tensors)(path)
            run = Run.read(job)
            assert run.status.state != "running" and len(run.history.epochs) >= epochs, (turn, run.status)
            epochs = len(run.history.epochs)
    asked_and_served(store, config, full_disk=False)
    victim = Run.read(store.job("runs", "victim"))
    assert victim.status.state == "finished" and victim.model_path.read_bytes() == unbroken.model_path.read_bytes()
    print(landed, epochs)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

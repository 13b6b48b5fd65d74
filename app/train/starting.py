"""Starting a run."""

import threading
from contextlib import suppress

from geoviz.errors import UnregisteredError
from geoviz.jobs.worker import submit
from geoviz.library.model_files import RUNS
from geoviz.library.runs import Run
from geoviz.store import Job, Store
from geoviz.store.files import DamagedFileError
from geoviz.training.config import TrainConfig

_STARTING = threading.Lock()  # Each click has a thread of its own.


def start_once(store: Store, config: TrainConfig) -> Job:
    """A second click gets the run that the first began. With the same settings and seed, it would be its copy."""
    with _STARTING:
        for job in store.jobs(RUNS):
            with suppress(DamagedFileError, UnregisteredError):
                if job.status().active and job.read("config", TrainConfig) == config:
                    return job
        job = Run.create(store, config)
        submit(store, job)
        return job

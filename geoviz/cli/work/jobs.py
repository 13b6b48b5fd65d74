"""Running a command's job to its end."""

from collections.abc import Callable
from typing import Any

from geoviz.cli.output import show_progress
from geoviz.errors import UserError
from geoviz.jobs.protocol import StoredJob
from geoviz.jobs.running import run_job
from geoviz.settings import Record
from geoviz.steps import Steps
from geoviz.store import Status, Store


def finished_job[S: StoredJob[Any, Any]](
    kind: type[S], store: Store, request: Record, work: Callable[[S], Steps[Status]], if_stopped: str
) -> S:
    """Runs it here, or waits for whoever is running it. It is returned with the request that first made it."""
    job = kind.create(store, request)
    show_progress(run_job(store, job, work=lambda: work(kind.read(job)), wait=True))
    if job.exists() and (stored := kind.read(job)).status.done:
        return stored
    raise UserError(if_stopped)

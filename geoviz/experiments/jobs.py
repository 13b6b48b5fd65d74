"""Running a job under its lock, in the foreground or in the worker, with its status kept true."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

from geoviz.errors import OUT_OF_MEMORY, UserError, is_out_of_memory
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store

# Each module's `work(store, job, device)` goes on from whatever the job's folder holds.
KINDS = {
    "runs": "geoviz.experiments.runs",
    "certifications": "geoviz.experiments.certifications",
    "imports": "geoviz.experiments.imports",
    "inspections": "geoviz.experiments.inspection.stored",
    "sweeps": "geoviz.experiments.sweeps.running",
}
_REPORT_SECONDS = 0.3
Work = Callable[[Store, Job, str], Steps[Status]]


def run_job(
    store: Store, job: Job, device: str = "auto", ticket: Path | None = None, work: Work | None = None
) -> Steps[Status]:
    """`ticket` is the job's place in the queue, if it comes from there. `work` replaces its kind's own."""
    if job.status().done or not job.exists():  # A cancelled job may be deleted while its ticket waits.
        return job.status()
    with job.claimed() as before:
        if before.done or (ticket and before.state != "queued"):
            if ticket:
                ticket.unlink(missing_ok=True)
            return before
        if not ticket:
            job.stop_file.unlink(missing_ok=True)
        job.write("status", Status(state="running", progress=before.progress))
        if ticket:
            ticket.unlink(missing_ok=True)
        try:
            with closing((work or import_module(KINDS[job.kind]).work)(store, job, device)) as steps:
                status = yield from _reported(job, steps)
        except Exception as error:
            with suppress(OSError):
                job.write("status", Status(state="failed", message=explanation(error)))
            raise
        job.write("status", status)
        return status


def _reported(job: Job, steps: Steps[Status]) -> Steps[Status]:
    progress, reported = job.status().progress, 0.0
    while not job.stop_file.exists():
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        if time.monotonic() - reported > _REPORT_SECONDS:
            job.write("status", Status(state="running", progress=progress))
            reported = time.monotonic()
        yield progress
    return Status(state="cancelled", progress=progress)


def explanation(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {error}"

"""Running a job under its lock, in the foreground or in the worker, with its status kept true."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from geoviz.errors import OUT_OF_MEMORY, UserError, file_problem, is_out_of_memory
from geoviz.jobs.protocol import kind_of, reopen_if_damaged
from geoviz.steps import Progress, Steps
from geoviz.store import Job, Status, Store

_REPORT_SECONDS = 0.3


def run_job(
    store: Store,
    job: Job,
    device: str = "auto",
    *,
    ticket: Path | None = None,
    work: Callable[[], Steps[Status]] | None = None,
    wait: bool = False,
) -> Steps[Status]:
    """`ticket` is the job's place in the queue, if it comes from there. `work` replaces its kind's own.

    If it is running elsewhere, that is an error unless we are to `wait`.
    """
    while wait and (status := job.status()).state == "running":
        time.sleep(0.05)
        yield status.progress or Progress(stage=f"Waiting for {job.id}", fraction=0)
    reopen_if_damaged(job)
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
            with closing(work() if work else kind_of(job.kind).read(job).work(store, device)) as steps:
                status = yield from _reported(job, steps)
        except Exception as error:
            with suppress(OSError):
                job.write("status", Status(state="failed", message=explanation(error)))
            raise
        job.write("status", status)
        return status


def _reported(job: Job, steps: Steps[Status]) -> Steps[Status]:
    progress = job.status().progress
    reported = 0.0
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
    if isinstance(error, OSError):
        return file_problem(error)
    return f"{type(error).__name__}: {error}"

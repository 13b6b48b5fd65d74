"""Showing where a job stands, and stopping or resuming it."""

import streamlit as st

from app.widgets.layout import explaining_errors, message, plain
from geoviz.jobs.worker import submit
from geoviz.steps import duration
from geoviz.store import Job, Status, Store

_STOPPED = {
    "cancelled": "Stopped. What was done is kept.",
    "interrupted": "Interrupted: its process ended. What was done is kept.",
    "failed": "Failed.",
    "damaged": "Damaged. Resume computes what is lost again.",
}


def _resume(store: Store, job: Job) -> None:
    with explaining_errors():
        submit(store, job)


def _doing(job: Job, status: Status, at_most: bool) -> str:
    step = status.progress
    if status.state == "queued":
        return "Waiting in the queue"
    if job.stop_file.exists():  # The step in hand may take a while yet.
        return "Stopping"
    if step is None:
        return "Starting"
    if not step.seconds_left:
        return step.stage
    return f"{step.stage}, {'at most ' if at_most else ''}{duration(step.seconds_left)} left"


def job_controls(store: Store, job: Job, status: Status, name: str = "", at_most: bool = False) -> None:
    """`at_most` says that the time left is an upper limit."""
    label = f"{plain(name)}: " if name else ""
    key = f"{job.kind}-{job.id}-{name}"
    step = status.progress
    if status.state == "queued":
        _resume(store, job)  # It starts the worker if that has left, and replaces a lost place in the queue.
    if status.active:
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
            st.progress(step.fraction if step else 0.0, label + _doing(job, status, at_most))
            st.button("Stop", key=f"job-stop-{key}", on_click=store.cancel, args=(job,), icon=":material/stop:")
    elif status.resumable:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning(f"{label}{_STOPPED[status.state]} {message(status.message)}")
            st.button(
                "Resume", key=f"job-resume-{key}", on_click=_resume, args=(store, job), icon=":material/play_arrow:"
            )
    elif status.message:
        st.warning(label + message(status.message))

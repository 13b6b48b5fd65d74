"""Showing where a job stands, and stopping or resuming it."""

import streamlit as st

from app.layout import explaining_errors, plain
from geoviz.experiments.worker import ensure_worker, submit
from geoviz.steps import duration
from geoviz.store import Job, Status, Store

_STOPPED = {
    "cancelled": "Stopped. What was done is kept.",
    "interrupted": "Interrupted: its process ended. What was done is kept.",
    "failed": "Failed.",
}


def _resume(store: Store, job: Job) -> None:
    with explaining_errors():
        submit(store, job)


def job_controls(store: Store, job: Job, status: Status, name: str = "", at_most: bool = False) -> None:
    """`at_most` says that the time left is an upper limit."""
    label, step = f"{plain(name)}: " if name else "", status.progress
    if status.state == "queued":
        ensure_worker(store)
    if status.active:
        left = f", {'at most ' * at_most}{duration(step.seconds_left)} left" if step and step.seconds_left else ""
        doing = "Waiting in the queue" if status.state == "queued" else f"{step.stage}{left}" if step else "Starting"
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
            st.progress(step.fraction if step else 0.0, label + doing)
            st.button("Stop", key=f"stop-{job.id}", on_click=store.cancel, args=(job,), icon=":material/stop:")
    elif status.resumable:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning(f"{label}{_STOPPED[status.state]} {plain(status.message)}")
            st.button(
                "Resume", key=f"resume-{job.id}", on_click=_resume, args=(store, job), icon=":material/play_arrow:"
            )
    elif status.message:
        st.warning(label + plain(status.message))

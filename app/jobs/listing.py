"""Every job of the store, by where it stands."""

import streamlit as st

from app.widgets import layout
from app.widgets.job_list import show_job
from geoviz.store import Job, Status, Store


def statuses_of(store: Store, kinds: list[str]) -> dict[Job, Status]:
    return {job: job.status() for kind in kinds for job in store.jobs(kind)}


def show_listing(store: Store, kinds: list[str], most_ended: int) -> bool:
    """Whether any job is running or waiting."""
    statuses = statuses_of(store, kinds)
    running = [job for job, status in statuses.items() if status.state == "running"]
    waiting = sorted((job for job, status in statuses.items() if status.state == "queued"), key=Job.last_change)
    ended = sorted((job for job, status in statuses.items() if not status.active), key=Job.last_change, reverse=True)
    groups = {"Running": running, "Waiting": waiting, "Recently done or stopped": ended[:most_ended]}
    for title, jobs in groups.items():
        layout.section(title)
        with st.container(key=title.split()[0].lower()):
            for job in jobs:
                show_job(store, job, statuses[job])
            if not jobs:
                st.caption("Nothing.")
    if len(ended) > most_ended:
        st.caption(f"These are the latest {most_ended:,} of {len(ended):,}. For more, raise *Past jobs shown*.")
    return bool(running or waiting)

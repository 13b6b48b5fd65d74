"""A report on photographs goes on to more images for as long as its page is open."""

import streamlit as st

from app.server import visitor
from app.widgets.job_controls import job_controls
from geoviz.jobs.worker import submit
from geoviz.library.opening import Subject
from geoviz.reports.inspection import refinements
from geoviz.reports.report_job import InspectRequest, StoredReport


def best_and_next(subject: Subject, finished: StoredReport) -> tuple[StoredReport, StoredReport | None]:
    """The finished report on the most images, and the one on more, which is started if need be."""
    store = visitor.store()
    if visitor.in_classroom():  # The server's time belongs to all.
        return finished, None
    assert finished.report
    for settings in refinements(subject, finished.report):
        request = InspectRequest.of(subject, settings)
        stored = StoredReport.find(store, request)
        if stored is None:
            job = StoredReport.create(store, request)
            job.low_priority_file.touch()
            submit(store, job)
            stored = StoredReport.read(job)
        if not stored.status.done:
            return finished, stored
        finished = stored
    return finished, None


def show_refining(request: InspectRequest) -> bool:
    """Whether it is still being computed."""
    store = visitor.store()
    stored = StoredReport.find(store, request)
    if stored is None:
        return False
    st.caption(f"For narrower intervals, the figures will be measured again on {request.settings.sample:,} images.")
    job_controls(store, stored.job, stored.status)
    return stored.status.active

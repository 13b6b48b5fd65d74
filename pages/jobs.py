from functools import partial

import streamlit as st

from app.certify.results import show_certificates
from app.jobs.listing import show_listing, statuses_of
from app.server import visitor
from app.widgets import layout
from app.widgets.colours import model_colours
from app.widgets.comparison import show_comparison
from app.widgets.fields import IN_URL, tabs
from app.widgets.job_controls import job_controls
from app.widgets.job_list import KIND_TITLES
from app.widgets.sections import show_section
from geoviz.errors import UserError
from geoviz.measures.certification_job import StoredCertification
from geoviz.palette import BLUE
from geoviz.reports.comparison_job import StoredComparison
from geoviz.reports.report_job import StoredReport
from geoviz.store import Job
from geoviz.views.report_sections import sections

ALL = "All"
store = visitor.store()


def show_all() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"):
        title = tabs("Kind", "kind", [ALL, *KIND_TITLES.values()])
        most = st.number_input("Past jobs shown", 1, 200, 20, 10, key="most", width=160, **IN_URL)
    kinds = [kind for kind in KIND_TITLES if title in (ALL, KIND_TITLES[kind])]
    active = any(status.active for status in statuses_of(store, kinds).values())
    layout.polling(lambda: show_listing(store, kinds, most), active)


def show_one(job: Job) -> bool:
    """A result that its own page's controls can't ask for. Whether it is still being computed."""
    stored = StoredReport.read(job) if job.kind == StoredReport.kind else StoredCertification.read(job)
    name = stored.request.model
    colour = model_colours(store).get(name, BLUE)
    layout.section(layout.plain(f"{KIND_TITLES[job.kind]}: {name}"))
    job_controls(store, job, stored.status)
    if isinstance(stored, StoredCertification):
        show_certificates({name: stored}, {name: colour})
    elif stored.report:
        for section in sections(stored.report, colour):
            show_section(section)
    layout.commands(stored.request.command())
    return stored.status.active


def show_one_comparison(job: Job) -> bool:
    stored = StoredComparison.read(job)
    layout.section(KIND_TITLES[job.kind])
    job_controls(store, job, stored.status)
    if comparison := stored.comparison:
        show_comparison(comparison, [model_colours(store).get(model.name) for model in comparison.models])
    layout.commands(stored.request.command())
    return stored.status.active


VIEWS = {StoredReport.kind: show_one, StoredCertification.kind: show_one, StoredComparison.kind: show_one_comparison}
layout.heading("Jobs", "All your long work, from these pages or the command line. It goes on if you close this tab.")
if opened := st.query_params.get("open"):
    st.session_state.open = opened  # for the link check
    layout.link("jobs", "All jobs", kind=ALL)
    kind, _, name = opened.partition("/")
    job = store.job(kind, name) if kind in VIEWS else None
    if job is None:
        raise UserError("This link names a job that is not here. Choose one under All jobs.")
    layout.polling(partial(VIEWS[kind], job), job.status().active)
else:
    show_all()

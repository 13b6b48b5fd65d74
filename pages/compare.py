import json
from functools import partial

import streamlit as st

from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.comparison import show_comparison
from app.widgets.fields import field_inputs
from app.widgets.job_controls import job_controls
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker, submit
from geoviz.library.model_files import RUNS
from geoviz.library.opening import Subject
from geoviz.reports.comparison import Comparison
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.settings import CompareSettings
from geoviz.views.comparison_outputs import comparison_summary, html_comparison
from geoviz.views.comparison_tables import numbers_table

EXPERT_FIELDS = ["norm", "eps", "sigma", "n", "limit", "seed", "every_image", "thorough", "damage", "attack", "certify"]
MOST_DRAWS_IN_A_CLASSROOM = 10_000
store = visitor.store()


def subject_for(model: backend.Model) -> Subject:
    name = model.file.name
    if (run := store.job(RUNS, name)) and run.status().active:
        raise UserError(f"{name} is still training. Compare it once it has finished, or stop it first.")
    with choosers.errors_about(name):
        return backend.subject(model, data_name)


def start() -> None:
    with layout.explaining_errors():
        if visitor.in_classroom() and (settings.n or 0) > MOST_DRAWS_IN_A_CLASSROOM:
            raise UserError(f"A classroom allows {MOST_DRAWS_IN_A_CLASSROOM:,} draws. Lower Draws n.")
        submit(store, StoredComparison.create(store, request))


def offer_downloads(comparison: Comparison) -> None:
    command = request.command()
    summary = comparison_summary(comparison) | {"command": command}
    with st.container(horizontal=True):
        layout.download("Comparison as HTML", lambda: html_comparison(comparison, command).encode(), "comparison.html")
        layout.download("JSON", lambda: json.dumps(summary).encode(), "comparison.json")
        layout.download("All figures as CSV", numbers_table(comparison).csv(), "comparison.csv")


def show_result() -> bool:
    """Whether it is still being computed."""
    stored = StoredComparison.find(store, request)
    if stored is None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Compare", type="primary", key="job-start", on_click=start, icon=":material/compare_arrows:")
            st.caption("These models have not been compared with these settings yet.")
        return False
    with st.container():
        job_controls(store, stored.job, stored.status)
    if comparison := stored.comparison:
        colours = model_colours(store)
        downloads = partial(offer_downloads, comparison) if comparison.finished else None
        show_comparison(comparison, [colours.get(model.name) for model in comparison.models], downloads)
    return stored.status.active


layout.heading(
    "Compare",
    "Models on the same images, under the same damage, attacks and noise. The first is the baseline. To add your own, "
    "drop it in on the Inspect page.",
)
left, right = st.columns([3, 1], vertical_alignment="bottom")
with left:
    models = choosers.choose_models(["mnist-erm", "mnist-pgd"], ["cifar-erm", "cifar-pgd"])
with right:
    data_name = choosers.choose_test_data(models)
with st.expander("Expert settings"):
    settings = CompareSettings(**field_inputs(CompareSettings, EXPERT_FIELDS, columns=4))
ensure_worker(store)

if len(models) < 2:
    st.info("Choose another model to compare this one with.")
elif choosers.offer_download(data_name):
    request = CompareRequest.of([subject_for(model) for model in models], settings)
    found = StoredComparison.find(store, request)
    layout.polling(show_result, bool(found and found.status.active))
    layout.commands(request.command())

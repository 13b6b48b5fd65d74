"""The list of runs: comparing, renaming, exporting and deleting them."""

import streamlit as st

from app.server import address
from app.widgets import layout
from app.widgets.colours import model_colours
from app.widgets.fields import IN_URL
from app.widgets.job_controls import job_controls
from geoviz.library import housekeeping
from geoviz.library.model_files import RUNS
from geoviz.library.runs import Run, all_runs, find_run
from geoviz.store import Job, Store
from geoviz.views.result_tables import runs_table
from geoviz.views.table import Cell, Table
from geoviz.views.training import comparison_figure

_EXAMPLES = ["mnist-erm", "mnist-pgd"]


@st.cache_resource(max_entries=4096, show_spinner=False)
def _finished(folder: str, version: int, _job: Job) -> Run | None:
    run = Run.read(_job)
    return run if run.status.done else None


def _read_run(job: Job) -> Run:
    return _finished(str(job.folder), job.folder.stat().st_mtime_ns, job) or Run.read(job)


def _offer_to_delete(store: Store, name: str, problem: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(layout.message(f"{name} is damaged. {problem}"))
        with st.popover(layout.plain(f"Delete {name}"), icon=":material/delete:", key=f"damaged-{name}"):
            if st.button("Delete for good, weights included", key=f"delete-{name}"):
                housekeeping.delete_job(store, find_run(store, name))
                st.rerun()


def show_runs(store: Store) -> None:
    readable, unreadable = all_runs(store, _read_run)
    for name, problem in unreadable.items():
        _offer_to_delete(store, name, problem)
    runs = {run.id: run for run in readable}
    newest = [job.id for job in store.jobs(RUNS)[:1] if job.id in runs]
    if newest:
        address.pin("runs")
    if (names := st.session_state.pop("_choose", None)) is not None:
        st.session_state.runs = names
    names = st.multiselect("Runs to compare or manage", list(runs), newest or _EXAMPLES, key="runs", **IN_URL)
    if chosen := [runs[name] for name in names]:
        _actions(store, chosen)
        for run in chosen:
            if run.status.resumable:
                job_controls(store, run.job, run.status, run.id)
        curves, settings = st.columns(2, gap="large")
        with curves:
            if histories := {run.id: run.history for run in chosen[:12] if run.history.epochs}:
                layout.chart(comparison_figure(histories, model_colours(store)), "comparison")
        with settings:
            layout.table(_differences(chosen[:12]), "settings")
    layout.section("All runs")
    layout.table(runs_table(readable, unreadable), "all-runs")
    layout.commands("geoviz runs", *(run.config.command() for run in chosen[:12]))


def _differences(runs: list[Run]) -> Table:
    """The settings in which they differ; all of them for a single run."""
    configs = [run.config.model_dump() for run in runs]
    rows: list[list[Cell]] = []
    for name in dict.fromkeys(name for config in configs for name in config):
        values: list[Cell] = [None if config.get(name) is None else str(config[name]) for config in configs]
        if len(set(values)) > 1 or len(runs) == 1:
            rows.append([name, *values])
    accuracies: list[Cell] = [None if run.clean_accuracy is None else f"{run.clean_accuracy:.2%}" for run in runs]
    return Table(["", *(run.id for run in runs)], [["test accuracy", *accuracies], *rows])


def _actions(store: Store, runs: list[Run]) -> None:
    jobs = [run.job for run in runs]
    own = [job for job in jobs if not store.in_gallery(job)]
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.download("Export", lambda: housekeeping.exported(jobs), "runs.zip")
        with st.popover("Rename", icon=":material/edit:", disabled=len(own) != 1), st.form("rename", border=False):
            name = st.text_input(layout.plain(f"A new name for {own[0].id if own else 'it'}"), key="new-name")
            if st.form_submit_button("Rename it"):
                with layout.explaining_errors():
                    _choose([housekeeping.rename_run(store, own[0], name).id])
        with st.popover("Delete", icon=":material/delete:", disabled=not own):
            st.markdown(f"This removes {layout.plain(', '.join(job.id for job in own))} for good, weights included.")
            if st.button("Delete for good", type="primary"):
                with layout.explaining_errors():
                    for job in own:
                        housekeeping.delete_job(store, job)
                    _choose([])
        if trained := [run.id for run in runs if run.clean_accuracy is not None][:8]:
            layout.link("certify", "Certify", models=trained)
            layout.link("geodesics", "Geodesics", models=trained)
    if unfinished := [run.id for run in runs if run.clean_accuracy is None]:
        st.caption(f"Unfinished, so with no model for Certify or Geodesics yet: {layout.plain(', '.join(unfinished))}.")


def _choose(names: list[str]) -> None:
    st.session_state["_choose"] = names
    st.rerun()

"""One sweep's results."""

import streamlit as st

from app.experiments.claims_view import show_verdict
from app.widgets import layout
from app.widgets.fields import IN_URL, newest_or_example
from app.widgets.job_controls import job_controls
from geoviz.errors import without_flags
from geoviz.library.housekeeping import delete_job
from geoviz.store import Job, Store
from geoviz.sweeps.claims import listed_claims
from geoviz.sweeps.plan import VARIANT, Sweep, row_title
from geoviz.sweeps.published import published_table
from geoviz.sweeps.running import StoredSweep
from geoviz.sweeps.summary import Row, differences_of, rows_of
from geoviz.sweeps.writing import sweep_toml
from geoviz.views import sweep_tables as tables
from geoviz.views import sweeps as figures
from geoviz.views.sweep_latex import latex_note, sweep_latex
from geoviz.views.table import Cell, Table

OPENING_SWEEP = "mnist-geodesic"
_ALL_RADII = "The whole curve"


def show_sweeps(store: Store) -> None:
    job = newest_or_example("Sweep", "sweep", store, StoredSweep.kind, OPENING_SWEEP, width=420)
    layout.polling(lambda: _show(store, job), job.status().active, seconds=1.5, about=["sweep"])
    if not store.in_gallery(job) and not job.status().active:
        with st.popover("Delete", icon=":material/delete:"):
            st.button("Delete this sweep's table; its runs stay", on_click=_delete, args=(store, job))


def _delete(store: Store, job: Job) -> None:
    with layout.explaining_errors():
        delete_job(store, job)
        st.session_state.sweep = next((other.id for other in store.jobs(job.kind)), OPENING_SWEEP)


def _show(store: Store, job: Job) -> bool:
    stored = StoredSweep.read(job)
    sweep = stored.sweep
    rows = rows_of(stored)
    layout.section(layout.plain(sweep.title))
    if sweep.summary:
        st.markdown(layout.plain(sweep.summary))
    with st.container():  # so that what follows keeps its place, and its focus, when the sweep ends
        job_controls(store, job, stored.status)
    if rows:
        claims = [each for each in listed_claims() if each.sweep == job.id] if store.in_gallery(job) else []
        _plot(rows, sweep, claimed=[evidence.measure for claim in claims for evidence in claim.evidence])
        for claim in claims:
            with st.container(border=True):
                show_verdict(claim)
        st.caption(f"{tables.table_caption(sweep)} {sweep.out_of_reach()}")
        table = tables.wide_table(rows)
        layout.table(
            table,
            "results",
            lambda: layout.download("Numbers in full", tables.long_table(rows).csv(), "results-in-full.csv"),
            lambda: layout.download("LaTeX", sweep_latex(stored), "results.tex"),
        )
        if text := latex_note(stored):
            st.caption(layout.plain(text))
    if sweep.published:
        st.caption(f"**Published:** {layout.plain(published_table(sweep.published).source)}.")
    if sweep.differences:
        st.caption(f"**Where the protocol differs:** {layout.plain(sweep.differences)}")
    if differences := differences_of(stored):
        with st.expander("Paired differences, on the same seeds, examples and noise; shares in points"):
            layout.table(tables.difference_table(differences), "differences")
    with st.expander("Trials"):
        trials: list[list[Cell]] = [
            [row_title(t.row), t.seed, t.run, t.training_seconds, without_flags(t.error or t.note)]
            for t in stored.results
        ]
        layout.table(Table(["Row", "Seed", "Run", "Training, s", "Note"], trials, {"Training, s": ".0f"}), "trials")
    layout.commands(stored.command)
    layout.download("sweep.toml", sweep_toml(sweep), "sweep.toml")
    return stored.status.active


def _plot(rows: list[Row], sweep: Sweep, claimed: list[str]) -> None:
    """Unless it has a whole curve, it opens on the first of the `claimed` measures."""
    axes = [name for name, values in reversed(sweep.grid.items()) if len(values) > 1]
    curves = [each.curve for each in rows[0].estimates.values() if each.curve]
    names = tables.measure_names(rows)
    options = [_ALL_RADII] if len(curves) > 3 and len(rows) <= 12 else []
    all_zero = [name for name in names if not any(row.estimates[name].mean for row in rows if name in row.estimates)]
    in_order = [name for name in reversed(names) if name not in all_zero] + all_zero
    options += sorted(in_order, key=lambda name: name not in claimed[:1])
    against = [*axes, "row"]
    if sweep.correlate in names:
        against.insert(0, sweep.correlate)
    with st.container(horizontal=True):
        measure = st.selectbox("Plot", options, key="plot", width=260, **IN_URL)
        along = st.selectbox("Against", against, key="against", width=260, **IN_URL) if len(against) > 1 else "row"
    if measure == _ALL_RADII:
        layout.chart(figures.curves_figure(rows, curves[0]), "sweep-plot")
        has_bands = any(each.half_width for row in rows for each in row.estimates.values())
        bands = "Bands are intervals over seeds." if has_bands else "Each curve is of one model."
        st.caption(bands + (" Dotted lines are published." if sweep.published else ""))
    elif along == sweep.correlate:
        layout.chart(figures.scatter_figure(rows, measure, along), "sweep-plot")
        st.markdown("\n".join(f"- {layout.plain(line)}" for line in tables.correlation_lines(rows, along)))
    else:
        layout.chart(figures.ablation_figure(rows, measure, None if along in ("row", VARIANT) else along), "sweep-plot")

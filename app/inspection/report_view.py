"""A report on the page, with its downloads."""

import json
from functools import partial

import streamlit as st

from app.server import visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.job_controls import job_controls
from geoviz.checkpoints.findings import Findings
from geoviz.library.opening import Subject
from geoviz.reports.report import Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.views import verdict
from geoviz.views.report_html import html_report
from geoviz.views.report_sections import Section, sections


def show_section(section: Section) -> None:
    layout.section(section.title)
    st.caption(layout.plain(section.text))
    if section.figure:
        layout.chart(section.figure, f"figure-{section.key}")
    if section.html:
        st.html(section.html)
    if section.table:
        with st.expander("The numbers") if section.figure else st.container():
            layout.table(section.table, section.key)


def show_report(request: InspectRequest, findings: Findings | None) -> bool:
    """Whether it is still being computed."""
    store = visitor.store()
    stored = StoredReport.find(store, request)
    if stored is None:
        return False
    job_controls(store, stored.job, stored.status)
    report = stored.report
    if report and report.clean:
        with st.container(border=True, key="verdict"):
            st.markdown(f"**{verdict.headline(report) or 'The verdict so far'}**")
            st.markdown("\n".join(f"- {layout.plain(line)}" for line in verdict.verdict(report)))
            if report.finished:
                _offer_next_steps(report, findings, request.command())
        parts = list(sections(report, model_colours(store)[request.model]))
        for first in range(0, len(parts), 2):
            for column, section in zip(st.columns(2, gap="large"), parts[first:], strict=False):
                with column:
                    show_section(section)
    elif findings and findings.best:
        st.markdown(f"**The verdict so far:** it reads as {layout.plain(findings.best.architecture)}.")
    return stored.status.active


def _offer_next_steps(report: Report, findings: Findings | None, command: str) -> None:
    name = report.model
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.download("Report as HTML", partial(_html, report, findings, command), f"{name}.html")
        layout.download("JSON", json.dumps(verdict.summary(report, findings) | {"command": command}), f"{name}.json")
        layout.link("certify", "Certify it in full", **certify_link(report))


def certify_link(report: Report) -> dict[str, str]:
    """The Certify page's settings for the same model, σ and data."""
    query = {"models": report.model}
    if report.smoothed:
        query["sigma"] = f"{report.smoothed.sigma:g}"
    if report.data in choosers.data_names():  # Any other is the model's own.
        query["data"] = report.data
    return query


def _html(report: Report, findings: Findings | None, command: str) -> bytes:
    return html_report(report, findings, command).encode()


def show_other_reports(subject: Subject, shown: InspectRequest) -> None:
    with (listing := st.expander("Other reports on this model", key="other-reports", on_change="rerun")):
        if not listing.open:
            return
        stored = StoredReport.all_about(visitor.store(), subject)
        others = [each for each in stored if each.job.id != StoredReport.id_for(shown)]
        st.caption("On other data, with other settings, or by an earlier geoviz." if others else "There are none.")
        for other in others:
            if (report := other.report) and report.clean:
                label = f"{report.data_title}: {report.clean.accuracy:.1%} right of {report.clean.images:,}"
                layout.download(label, partial(_html, report, None, other.request.command()), f"{other.job.id}.html")

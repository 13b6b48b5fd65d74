"""A report on the page, with its downloads."""

import json
from functools import partial

import streamlit as st

from app.server import visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.job_controls import job_controls
from app.widgets.sections import show_sections
from geoviz.checkpoints.findings import Findings
from geoviz.library.opening import Subject
from geoviz.reports.per_image import ImageRow
from geoviz.reports.report import Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.views import verdict
from geoviz.views.failures import failure_sections
from geoviz.views.model_facts import guessed_text
from geoviz.views.per_image import csv_file, report_table
from geoviz.views.report_html import html_report
from geoviz.views.report_json import summary
from geoviz.views.report_sections import sections
from geoviz.views.scorecard import scorecard, scorecard_html

# On a phone the controls would fill the first screen, so the scorecard goes before them.
_PHONE_ORDER = """<style>
@media (max-width: 640px) {
  div:has(> .st-key-inspect-heading) { order: -2; }
  div:has(> .st-key-scorecard) { order: -1; }
}
</style>"""


def apply_phone_order() -> None:
    """Call it before the heading. The containers' keys are `inspect-heading` and `scorecard`."""
    st.html(_PHONE_ORDER)


def show_scorecard(request: InspectRequest, findings: Findings | None) -> bool:
    """Whether the report is still being computed."""
    store = visitor.store()
    stored = StoredReport.find(store, request)
    if stored is None:
        return False
    job_controls(store, stored.job, stored.status)
    report = stored.report
    if report and report.clean:
        so_far = "" if report.finished else "The verdict so far: "
        st.markdown(f"{so_far}**{layout.plain(verdict.headline(report) or '…')}**")
        st.html(scorecard_html(scorecard(report)))
        st.caption(layout.message(f"{report.model} on {report.data_title}. {guessed_text(report.card)}"))
    elif findings and findings.best:
        st.markdown(f"**The verdict so far:** it reads as {layout.plain(findings.best.architecture)}.")
    return stored.status.active


def show_details(request: InspectRequest) -> bool:
    """Whether the report is still being computed."""
    store = visitor.store()
    stored = StoredReport.find(store, request)
    if stored is None:
        return False
    if report := stored.report:
        parts = sections(report, model_colours(store)[request.model])
        if has_a_grid(report):  # Its matrix stands beside the grid, where a click on it can filter.
            parts = (section for section in parts if section.key != "confusion")
        show_sections(sorted(parts, key=lambda section: not section.wide))
    return stored.status.active


def has_a_grid(report: Report) -> bool:
    return report.finished and report.card.spec.kind == "image"


def offer_next_steps(
    report: Report, subject: Subject, images: list[ImageRow], findings: Findings | None, command: str
) -> None:
    def html() -> bytes:
        return html_report(report, findings, command, failure_sections(images, subject.data, report)).encode()

    name = report.model
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(key="harden-it", width="content"):
            layout.link("harden", "Harden it", model=name, **_data_in_link(report))
        layout.download("Report as HTML", html, f"{name}.html")
        layout.download("JSON", partial(_json, report, findings, command), f"{name}.json")
        layout.download("Per-image CSV", lambda: csv_file(report_table(images, subject.data)), f"{name}-per-image.csv")
        layout.link("certify", "Certify it in full", **certify_link(report))


def certify_link(report: Report) -> dict[str, str]:
    """The Certify page's settings for the same model, σ and data."""
    query = {"models": report.model}
    if report.smoothed:
        query["sigma"] = f"{report.smoothed.sigma:g}"
    return query | _data_in_link(report)


def _data_in_link(report: Report) -> dict[str, str]:
    """Data that no page lists is the model's own."""
    return {"data": visitor.as_listed(report.data)} if report.data in choosers.data_names() else {}


def _html(report: Report, findings: Findings | None, command: str) -> bytes:
    return html_report(report, findings, command).encode()


def _json(report: Report, findings: Findings | None, command: str) -> bytes:
    return json.dumps(summary(report, findings) | {"command": command}).encode()


def show_other_reports(subject: Subject, shown: InspectRequest) -> None:
    with (listing := st.expander("Other reports on this model", key="other-reports", on_change="rerun")):
        if not listing.open:
            return
        stored = StoredReport.all_about(visitor.store(), subject)
        others = [each for each in stored if each.job.id != StoredReport.id_for(shown)]
        st.caption("On other data, with other settings, or by an earlier geoviz." if others else "There are none.")
        for other in others:
            if (report := other.report) and report.clean:
                right = f"{report.clean.accuracy:.1%} right of" if report.labelled else "no labels,"
                label = f"{report.data_title}: {right} {report.clean.images:,} images"
                layout.download(label, partial(_html, report, None, other.request.command()), f"{other.job.id}.html")

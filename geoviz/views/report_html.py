"""A report as one HTML file that needs no network."""

from collections.abc import Sequence

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from geoviz.checkpoints.findings import Findings
from geoviz.palette import BLUE
from geoviz.reports.report import Report
from geoviz.views.model_facts import guessed_text
from geoviz.views.report_sections import network_section, sections
from geoviz.views.scorecard import scorecard, scorecard_html
from geoviz.views.section import Section
from geoviz.views.verdict import headline

_TEMPLATES = Environment(
    loader=PackageLoader("geoviz.views", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_report(report: Report, findings: Findings | None, command: str, first: Sequence[Section] = ()) -> str:
    """`first` are sections to show before the report's own."""
    return html_document(
        title=f"Robustness of {report.model}",
        data_title=report.data_title,
        headline=headline(report),
        opening=scorecard_html(scorecard(report)),
        question=findings.question if findings else None,
        notes=[*filter(None, [guessed_text(report.card)]), *report.notes],
        sections=[*first, *sections(report, BLUE)],
        closing=network_section(findings) if findings and findings.best else None,
        command=command,
    )


def html_document(
    *,
    title: str,
    data_title: str,
    headline: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    command: str,
    opening: str = "",
    question: str | None = None,
    closing: Section | None = None,
) -> str:
    """`opening` is HTML, and all other text is escaped."""
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=title,
        data_title=data_title,
        headline=headline,
        opening=opening,
        question=question,
        notes=notes,
        sections=sections,
        closing=closing,
        command=command,
        chart=_chart_html,
        plotly_js=get_plotlyjs(),
    )


def _chart_html(figure: go.Figure) -> str:
    light = go.Figure(figure.to_dict())
    light.layout.template = "plotly_white"
    return light.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False, "responsive": True})

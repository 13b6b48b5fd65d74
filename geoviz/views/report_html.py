"""A report as one HTML file that needs no network."""

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from geoviz.checkpoints.findings import Findings
from geoviz.palette import BLUE
from geoviz.reports.report import Report
from geoviz.views.model_facts import guessed_text
from geoviz.views.report_sections import network_section, sections
from geoviz.views.scorecard import scorecard, scorecard_html
from geoviz.views.verdict import headline

_TEMPLATES = Environment(
    loader=PackageLoader("geoviz.views", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_report(report: Report, findings: Findings | None, command: str) -> str:
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=f"Robustness of {report.model}",
        question=findings.question if findings else None,
        notes=report.notes,
        headline=headline(report),
        data_title=report.data_title,
        scorecard=scorecard_html(scorecard(report)),
        guessed=guessed_text(report.card),
        network=network_section(findings) if findings and findings.best else None,
        sections=sections(report, BLUE),
        command=command,
        chart=_chart_html,
        plotly_js=get_plotlyjs(),
    )


def _chart_html(figure: go.Figure) -> str:
    light = go.Figure(figure.to_dict())
    light.layout.template = "plotly_white"
    return light.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False, "responsive": True})

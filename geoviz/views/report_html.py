"""A report as one HTML file that needs no network."""

from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from geoviz.checkpoints.findings import Findings
from geoviz.palette import BLUE
from geoviz.reports.report import Report
from geoviz.views.report_sections import Section, network_section, sections
from geoviz.views.table import Table
from geoviz.views.verdict import headline, verdict

_POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
_STYLE = """body { font: 16px/1.5 system-ui, sans-serif; color: #222;
max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 0 2.5rem }
section { min-width: 0; overflow-x: auto } section p { color: #555; font-size: 0.9rem } h2 { font-size: 1.2rem }
table { border-collapse: collapse; font-size: 0.9rem; margin: 0.6rem 0 }
td, th { padding: 2px 10px; border-bottom: 1px solid #ddd; text-align: left }
h1, code, td:first-child { overflow-wrap: anywhere }
@media (max-width: 500px) { h1 { font-size: 1.4rem } table { font-size: 0.75rem } td, th { padding: 2px 4px } }"""


def html_report(report: Report, findings: Findings | None, command: str) -> str:
    title = escape(f"Robustness of {report.model}")
    lead = "".join(
        f"<p><b>{escape(line)}</b></p>"
        for line in (findings and findings.question, *report.notes, headline(report))
        if line
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script><h1>{title}</h1>{lead}"
        f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in verdict(report))}</ul>"
        f"{_section(network_section(findings)) if findings else ''}"
        f"<main>{''.join(map(_section, sections(report, BLUE)))}</main>"
        f"<p>Made by geoviz. To reproduce it: <code>{escape(command)}</code></p>"
        "<script>dispatchEvent(new Event('resize'))</script></html>"
    )


def _section(section: Section) -> str:
    chart, table = "", _table(section.table) if section.table else ""
    if section.figure:
        figure = go.Figure(section.figure.to_dict())
        figure.layout.template = "plotly_white"
        chart = figure.to_html(
            full_html=False, include_plotlyjs=False, config={"displayModeBar": False, "responsive": True}
        )
        table = f"<details><summary>The numbers</summary>{table}</details>"
    return (
        f"<section><h2>{escape(section.title)}</h2><p>{escape(section.text)}</p>{chart}{section.html}{table}</section>"
    )


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(table.columns, 'th')}{''.join(row(cells, 'td') for cells in table.text_rows())}</table>"

"""A report as lines and tables for a terminal."""

import textwrap

from geoviz.palette import BLUE
from geoviz.reports.report import Report
from geoviz.views.model_facts import facts_table
from geoviz.views.reference_sections import reference_sections
from geoviz.views.scorecard import scorecard
from geoviz.views.table import Cell, Table
from geoviz.views.verdict import certificate_advice, headline, verdict
from geoviz.views.wording import wording

_WIDTH = 100
_BAR_LENGTH = 25
_GAP = " "


def terminal_report(report: Report) -> list[str | Table]:
    parts: list[str | Table] = [f"{report.model} on {report.data_title}", headline(report), _GAP, _scorecard(report)]
    if table := _damage_table(report):
        parts += [_GAP, table]
    for section in reference_sections(report, BLUE):
        parts += [_GAP, section.title, section.table or "", _wrapped(section.text)]
    parts += [_GAP, *map(_wrapped, [*verdict(report), certificate_advice(report)])]
    if report.card.sources:
        parts += [_GAP, facts_table(report.card)]
    return parts


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH)


def _scorecard(report: Report) -> Table:
    rows: list[list[Cell]] = []
    for score in scorecard(report):
        result = "\n".join([f"{score.figure} {score.meaning}", *textwrap.wrap(score.detail, 60)])
        rows.append([score.title, (score.grade or "").capitalize(), result])
    return Table(["Scorecard", "Grade", "Result"], rows)


def _damage_table(report: Report) -> Table | None:
    if not (report.corruptions and report.corruptions.survival):
        return None
    worst_first = sorted(report.corruptions.survival.by_kind.items(), key=lambda each: each[1])
    rows: list[list[Cell]] = [[name, share, "#" * round(_BAR_LENGTH * share)] for name, share in worst_first]
    survival = wording(report.labelled).survival
    return Table(["Damage, severities 1 to 3", survival, ""], rows, {survival: ".0%"})

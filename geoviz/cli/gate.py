"""`--require`: its flag, its lines and its exit code."""

from collections.abc import Sequence

import click

from geoviz.cli.inputs import Result
from geoviz.cli.options import Decorator
from geoviz.cli.output import report
from geoviz.reports.gate import Check
from geoviz.reports.requirements import Requirement, read_requirement
from geoviz.views.checks import check_line

_MISSING, _FAILED = 2, 3  # exit codes


def require_option(figures: Sequence[str], example: str, meaning: str = "A figure's bound") -> Decorator:
    def read(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Requirement]:
        return [read_requirement(text, figures) for text in texts]

    text = f"{meaning}, as in '{example}'; exit with 3 if it fails. Repeatable. Figures: {', '.join(figures)}."
    return click.option("--require", "requirements", multiple=True, metavar="CONDITION", callback=read, help=text)


def report_and_gate(as_json: bool, result: Result, checks: Sequence[Check]) -> None:
    """The lines come last. With JSON they go to stderr, which a CI's log shows too."""
    summary, parts = result
    if not checks:
        report(as_json, summary, *parts)
        return
    passed = all(check.passed for check in checks)
    report(as_json, summary | {"requirements": [check.model_dump() for check in checks], "passed": passed}, *parts, " ")
    for check in checks:
        click.echo(check_line(check), err=as_json)
    if any(check.value is None for check in checks):
        raise SystemExit(_MISSING)
    if not passed:
        raise SystemExit(_FAILED)

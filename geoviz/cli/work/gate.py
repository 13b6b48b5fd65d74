"""The lines and the exit code of `--require`."""

from collections.abc import Sequence

import click

from geoviz.cli.output import report
from geoviz.cli.work.subjects import Result
from geoviz.reports.gate import Check
from geoviz.views.checks import check_line

_MISSING, _FAILED = 2, 3  # exit codes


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

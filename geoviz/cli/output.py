"""Progress and notes go to stderr, and results to stdout. rich is imported late, so that a mistake is told at once."""

import json
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from geoviz.steps import Steps, duration
from geoviz.views.table import Table

if TYPE_CHECKING:
    import rich.table

_LOG_SECONDS = 10


def note(text: str) -> None:
    """Each text once in a command, since several of its parts may have the same thing to say."""
    context = click.get_current_context(silent=True)
    said = context.meta.setdefault("geoviz.notes", set()) if context else set()
    if text not in said:
        said.add(text)
        click.echo(text, err=True)


def show_progress[T](steps: Steps[T]) -> T:
    """A bar on a terminal; in a log, a line now and then."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    logged = 0.0
    columns = (rich.progress.TextColumn("{task.description}", markup=False), rich.progress.BarColumn())
    hidden = not console.is_terminal
    bar = rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)
    with bar, closing(steps):
        task = bar.add_task("", total=1)
        while True:
            try:
                step = next(steps)
            except StopIteration as end:
                return end.value
            left = f", {duration(step.seconds_left)} left" if step.seconds_left else ""
            line = f"{step.stage}: {step.fraction:.0%}{left}"
            bar.update(task, description=line, completed=step.fraction)
            if hidden and time.monotonic() - logged > _LOG_SECONDS:
                click.echo(line, err=True)
                logged = time.monotonic()


def report(as_json: bool, summary: dict[str, Any], *parts: str | Table) -> None:
    if as_json:
        click.echo(json.dumps(summary, allow_nan=False))
        return
    from rich.console import Console

    # Wide enough that no cell is ever cut.
    console = Console(markup=False, emoji=False, highlight=False, width=1000)
    for part in filter(None, parts):
        console.print(_rich_table(part) if isinstance(part, Table) else part)


def _rich_table(table: Table) -> "rich.table.Table":
    import rich.box
    import rich.table

    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(table.columns):
        is_text = any(isinstance(row[index], str) for row in table.rows)
        shown.add_column(column, justify="left" if is_text else "right")
    for row in table.text_rows():
        shown.add_row(*row)
    return shown

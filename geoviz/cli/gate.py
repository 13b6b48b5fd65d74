"""The flag `--require`."""

from collections.abc import Sequence

import click

from geoviz.cli.options import Decorator
from geoviz.reports.requirements import Requirement, read_requirement


def require_option(figures: Sequence[str], example: str, meaning: str = "A figure's bound") -> Decorator:
    def read(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Requirement]:
        return [read_requirement(text, figures) for text in texts]

    text = f"{meaning}, as in '{example}'; exit with 3 if it fails. Repeatable. Figures: {', '.join(figures)}."
    return click.option("--require", "requirements", multiple=True, metavar="CONDITION", callback=read, help=text)

from typing import Any, get_args

import click

from geoviz.cli.output import report
from geoviz.cli.sweep import run_sweep, sweep_options
from geoviz.settings import command_line
from geoviz.sweeps.reading import Scale, read_sweep, recipe_file, recipe_names
from geoviz.views.table import Table


@click.command()
@click.argument("name", required=False)
@click.option(
    "--scale",
    type=click.Choice(get_args(Scale), case_sensitive=False),
    default="quick",
    show_default=True,
    help="Minutes on a laptop, the full protocol, or as docs/results.md ran it.",
)
@sweep_options
def command(name: str | None, scale: str, **flags: Any) -> None:
    """Run a recipe for one of the papers' tables or figures. With no name, list the recipes."""
    if name is None:
        titles = {name: read_sweep(recipe_file(name), "quick").title for name in recipe_names()}
        report(flags["as_json"], {"recipes": titles}, Table(["Recipe", "Title"], [[*row] for row in titles.items()]))
        return
    file = recipe_file(name)
    run_sweep(read_sweep(file, scale), command_line("reproduce", file.stem, scale=scale), **flags)

from typing import Any, get_args

import click

from geoviz.cli.sweep import check_and_run, sweep_options
from geoviz.settings import command_line
from geoviz.sweeps.recipes import Scale, recipe_file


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
        from geoviz.cli.work.sweep import list_recipes

        list_recipes(flags["as_json"])
        return
    file = recipe_file(name)
    check_and_run(file, scale, command_line("reproduce", file.stem, scale=scale), **flags)

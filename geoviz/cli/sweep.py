from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.output_files import output_file, refuse_to_replace
from geoviz.errors import UserError
from geoviz.settings import command_line


def sweep_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.as_json,
        options.device,
        click.option("--latex", metavar="FILE", callback=output_file, help="Also write the tables as LaTeX."),
        click.option("--csv", metavar="FILE", callback=output_file, help="Also write the rows to this file."),
        click.option("--estimate", is_flag=True, help="Only say what it would cost."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."),
        click.option("--workers", type=click.IntRange(1, 256), help="Trials at once here; by default one a GPU."),
        click.option(
            "--seed", "seeds", type=click.IntRange(min=0), multiple=True, help="Replace its seeds; repeatable."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--scale", help="Apply the file's [scale.NAME] table.")
@sweep_options
def command(file: Path, scale: str | None, **flags: Any) -> None:
    for output in (flags["csv"], flags["latex"]):
        refuse_to_replace(output, [file])
    check_and_run(file, scale, command_line("sweep", str(file), scale=scale), **flags)


def check_and_run(file: Path, scale: str | None, line: str, csv: Path | None, latex: Path | None, **flags: Any) -> None:
    if csv and latex and csv.resolve() == latex.resolve():
        raise UserError(f"--csv and --latex both name {csv}. Give each a file of its own.")

    from geoviz.cli.work.sweep import run_sweep

    run_sweep(file, scale, line, csv=csv, latex=latex, **flags)

from pathlib import Path
from typing import Any, get_args

import click

from geoviz.cli import options
from geoviz.cli.inputs import checked_inputs, named_model
from geoviz.evaluation.settings import SuiteName


@click.command()
@options.model
@click.option(
    "--suite",
    "suites",
    type=click.Choice([name for name in get_args(SuiteName) if name != "none"], case_sensitive=False),
    multiple=True,
    help="By default all that fit.",
)
@click.option("--severity", type=click.FloatRange(0, 2), default=1.0, show_default=True, help="Scales every amount.")
@click.option(
    "--cifar10c",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Measure on the real CIFAR-10-C files in this folder instead.",
)
@options.data
@options.limit(2000)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of every random draw.")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    suites: tuple[str, ...],
    device: str,
    cifar10c: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    if cifar10c:
        named_model(model)

        from geoviz.cli.work.perturb import run_cifar10c

        run_cifar10c(model, data, declared, cifar10c, flags["limit"], device, as_json)
        return
    inputs = checked_inputs(model, data, declared)

    from geoviz.cli.work.perturb import run_suites

    run_suites(inputs, suites, device, as_json, **flags)

from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.example_folder import examples_option
from geoviz.cli.gate import require_option
from geoviz.cli.inputs import checked_inputs
from geoviz.cli.output_files import output_file, per_image_option
from geoviz.reports.requirements import INSPECT_FIGURES, Requirement
from geoviz.reports.settings import InspectSettings


@click.command()
@options.model
@options.data
@options.options_for(InspectSettings.model_fields)
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the report as one HTML file.")
@per_image_option
@examples_option
@require_option(INSPECT_FIGURES, "robust_accuracy@linf>=0.5")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    out: Path | None,
    per_image: Path | None,
    examples: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = InspectSettings(**options.given(flags))
    inputs = checked_inputs(model, data, declared, output=out, further_outputs=[per_image, examples])

    from geoviz.cli.work.inspect import run_inspect

    run_inspect(inputs, settings, out, per_image, examples, requirements, device, as_json)

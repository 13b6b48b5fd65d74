from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import checked_inputs
from geoviz.cli.options import Declared
from geoviz.cli.output_files import model_output_file, refuse_to_replace
from geoviz.errors import UserError
from geoviz.reports.settings import HardenSettings

_WEIGHTS_HELP = "Write the weights under the original keys, for your own code."


@click.command()
@options.model
@options.data
@options.options_for(HardenSettings.model_fields)
@click.option("--out", metavar="FILE", callback=model_output_file, help="Write the hardened geoviz model.")
@click.option("--weights-out", metavar="FILE", callback=model_output_file, help=_WEIGHTS_HELP)
@options.device
@options.as_json
def command(
    model: str,
    declared: Declared,
    data: str | None,
    out: Path | None,
    weights_out: Path | None,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = HardenSettings(**options.given(flags))
    if out and weights_out and out.resolve() == weights_out.resolve():
        raise UserError("--out and --weights-out name one file. Name two.")
    if weights_out and weights_out.suffix.lower() not in (".safetensors", ".onnx"):
        raise UserError("The weights are never pickled. End their name in .safetensors or .onnx (--weights-out).")
    if declared.factory and not (out or weights_out):
        raise UserError("Your own class (--model) can't be stored. Name a file for its weights (--weights-out).")
    inputs = checked_inputs(model, data, declared, output=out)
    refuse_to_replace(weights_out, inputs.file.paths())

    from geoviz.cli.work.harden import run_harden

    run_harden(inputs, settings, out, weights_out, device, as_json)

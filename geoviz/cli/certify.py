from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.gate import require_option
from geoviz.cli.inputs import checked_inputs
from geoviz.cli.output_files import output_file, per_image_option
from geoviz.errors import UserError
from geoviz.measures.settings import SIGMA_HELP, SIGMA_WITHOUT_NOISE_TRAINING
from geoviz.reports.requirements import CERTIFY_FIGURES, Requirement
from geoviz.smoothing.settings import CertifySettings


@click.command()
@options.model
@options.options_for(CertifySettings.model_fields, sigma=SIGMA_HELP)
@options.data
@options.limit(500)
@click.option("--tsv", metavar="FILE", callback=output_file, help="Write each image's radius, in Cohen's log format.")
@per_image_option
@require_option(CERTIFY_FIGURES, "certified_accuracy@0.5>=0.4")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    limit: int,
    tsv: Path | None,
    per_image: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    if tsv and flags["radii"]:
        raise UserError("--tsv needs every image's full radius, which --radii cuts short. Leave out one of them.")
    chosen = options.given(flags)
    CertifySettings(**{"sigma": SIGMA_WITHOUT_NOISE_TRAINING} | chosen)  # Only the model can say its own σ.
    inputs = checked_inputs(model, data, declared, output=tsv, further_outputs=[per_image])

    from geoviz.cli.work.certify import run_certify

    run_certify(inputs, chosen, limit, tsv, per_image, requirements, device, as_json)

from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.example_folder import examples_option
from geoviz.cli.gate import require_option
from geoviz.cli.inputs import checked_inputs
from geoviz.cli.output_files import per_image_option
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.measures.settings import EPS_HELP
from geoviz.reports.requirements import ATTACK_FIGURES, Requirement


@click.command()
@options.model
@options.options_for(AttackSettings.model_fields, eps=EPS_HELP)
@options.data
@options.limit(1000)
@per_image_option
@examples_option
@require_option(ATTACK_FIGURES, "robust_accuracy>=0.7")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    limit: int,
    per_image: Path | None,
    examples: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = AttackSettings(**options.given(flags))
    inputs = checked_inputs(model, data, declared, further_outputs=[per_image, examples])

    from geoviz.cli.work.attack import run_attack

    run_attack(inputs, settings, limit, per_image, examples, requirements, device, as_json)

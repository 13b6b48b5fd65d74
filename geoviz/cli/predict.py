from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.gate import require_option
from geoviz.cli.inputs import checked_inputs
from geoviz.cli.output_files import per_image_option
from geoviz.measures.settings import SIGMA_HELP, SIGMA_WITHOUT_NOISE_TRAINING
from geoviz.reports.requirements import PREDICT_FIGURES, Requirement
from geoviz.smoothing.settings import PredictSettings


@click.command()
@options.model
@options.options_for(PredictSettings.model_fields, sigma=SIGMA_HELP)
@options.data
@options.limit(500)
@per_image_option
@require_option(PREDICT_FIGURES, "accuracy>=0.8")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    limit: int,
    per_image: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    chosen = options.given(flags)
    PredictSettings(**{"sigma": SIGMA_WITHOUT_NOISE_TRAINING} | chosen)  # Only the model can say its own σ.
    inputs = checked_inputs(model, data, declared, further_outputs=[per_image])

    from geoviz.cli.work.predict import run_predict

    run_predict(inputs, chosen, limit, per_image, requirements, device, as_json)

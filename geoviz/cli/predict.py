from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import SIGMA_HELP, Subject
from geoviz.cli.output import report, show_progress
from geoviz.evaluation.accuracy import share
from geoviz.smoothing.prediction import PredictSettings, prediction_steps


@click.command()
@options.model
@options.options_for(PredictSettings.model_fields, sigma=SIGMA_HELP)
@options.data
@options.limit(500)
@options.device
@options.as_json
def command(model: str, data: str | None, limit: int, device: str, as_json: bool, **flags: Any) -> None:
    subject, values = Subject.named(model, data, device), options.given(flags)
    settings = PredictSettings(**(values if "sigma" in values else values | {"sigma": subject.sigma}))
    test = subject.data.test.limited(limit)
    predictions = show_progress(prediction_steps(subject.model, test.stored, settings))
    right, abstains = share(predictions == test.labels), share(predictions < 0)
    results = {"accuracy": right, "abstention_rate": abstains, "predictions": predictions.tolist()}
    closing = f"Smoothed at sigma {settings.sigma:g}, it is right on {right:.1%} and abstains on {abstains:.1%}."
    report(as_json, subject.names() | settings.model_dump() | results, subject.heading(len(test)), closing)

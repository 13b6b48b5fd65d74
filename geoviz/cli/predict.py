from functools import partial
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Result, heading, named_subject, names_in_json, report_on_readings, sigma_for
from geoviz.cli.output import show_progress
from geoviz.evaluation.accuracy import share
from geoviz.library.opening import Subject
from geoviz.measures.agreement import as_agreement
from geoviz.measures.defaults import SIGMA_HELP
from geoviz.smoothing.prediction import PredictSettings, prediction_steps
from geoviz.views.wording import wording


@click.command()
@options.model
@options.options_for(PredictSettings.model_fields, sigma=SIGMA_HELP)
@options.data
@options.limit(500)
@options.device
@options.as_json
def command(
    model: str, data: str | None, declared: options.Declared, limit: int, device: str, as_json: bool, **flags: Any
) -> None:
    subject = named_subject(model, data, device, declared)
    settings = PredictSettings(**options.given(flags) | {"sigma": sigma_for(subject, flags["sigma"])})
    report_on_readings(as_json, subject, partial(_result, settings, limit))


def _result(settings: PredictSettings, limit: int, subject: Subject) -> Result:
    test = subject.data.test.limited(limit)
    predictions = show_progress(prediction_steps(subject.model, test.stored, settings))
    right = share(predictions == test.labels)
    abstains = share(predictions < 0)
    results = {"accuracy": right, "abstention_rate": abstains, "predictions": predictions.tolist()}
    if not subject.data.labelled:
        results = as_agreement(results, accuracy="smoothed")
    is_right = wording(subject.data.labelled).is_right
    closing = f"Smoothed at sigma {settings.sigma:g}, it {is_right} on {right:.1%} and abstains on {abstains:.1%}."
    return names_in_json(subject) | settings.model_dump() | results, [heading(subject, len(test)), closing]

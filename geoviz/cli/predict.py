from functools import partial
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.gate import report_and_gate, require_option
from geoviz.cli.inputs import Result, heading, named_subject, names_in_json, sigma_for, with_other_reading
from geoviz.cli.output import show_progress
from geoviz.cli.output_files import per_image_option, write_output
from geoviz.library.opening import Subject
from geoviz.measures.agreement import as_agreement
from geoviz.measures.defaults import SIGMA_HELP
from geoviz.measures.measurement import Measurement
from geoviz.measures.prediction import Predict
from geoviz.reports.gate import Measured, check_measurements, refuse_unmeasured
from geoviz.reports.requirements import PREDICT_FIGURES, Requirement
from geoviz.smoothing.prediction import PredictSettings
from geoviz.store import Store
from geoviz.views.per_image import csv_file, smoothed_rows_table
from geoviz.views.wording import wording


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
    per_image: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    subject = named_subject(model, data, device, declared, further_outputs=[per_image])
    predict = Predict(**options.given(flags) | {"sigma": sigma_for(subject, flags["sigma"])})
    refuse_unmeasured(requirements, subject, [predict])
    rows = _rows(predict, subject)
    if per_image:
        write_output(per_image, csv_file(smoothed_rows_table(rows, subject.data)))
    result = with_other_reading(subject, _result(predict, subject, rows), partial(_result_of_reading, predict))
    report_and_gate(as_json, result, check_measurements(requirements, subject, [Measured(predict, rows)]))


def _rows(predict: Predict, subject: Subject) -> Measurement:
    return show_progress(predict.compute(Store.default(), subject))


def _result_of_reading(predict: Predict, reading: Subject) -> Result:
    return _result(predict, reading, _rows(predict, reading))


def _result(predict: Predict, subject: Subject, rows: Measurement) -> Result:
    right = float(rows.is_right("answer").mean())
    abstains = float((rows.column("answer") < 0).mean())
    results = {"accuracy": right, "abstention_rate": abstains, "predictions": rows.columns["answer"]}
    if not subject.data.labelled:
        results = as_agreement(results, accuracy="smoothed")
    is_right = wording(subject.data.labelled).is_right
    closing = f"Smoothed at sigma {predict.sigma:g}, it {is_right} on {right:.1%} and abstains on {abstains:.1%}."
    summary = names_in_json(subject) | predict.model_dump(exclude={"limit"}) | results
    return summary, [heading(subject, len(rows)), closing]

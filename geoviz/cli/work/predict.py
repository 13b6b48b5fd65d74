from functools import partial
from pathlib import Path
from typing import Any

from geoviz.cli.inputs import Inputs
from geoviz.cli.output import show_progress
from geoviz.cli.output_files import write_output
from geoviz.cli.work.gate import report_and_gate
from geoviz.cli.work.subjects import Result, heading, named_subject, names_in_json, sigma_for, with_other_reading
from geoviz.library.opening import Subject
from geoviz.measures.agreement import as_agreement
from geoviz.measures.measurement import Measurement
from geoviz.measures.prediction import Predict
from geoviz.reports.gate import Measured, check_measurements, refuse_unmeasured
from geoviz.reports.requirements import Requirement
from geoviz.store import Store
from geoviz.views.per_image import csv_file, smoothed_rows_table
from geoviz.views.wording import wording


def run_predict(
    inputs: Inputs,
    chosen: dict[str, Any],
    limit: int,
    per_image: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
) -> None:
    """`chosen` are the fields of `PredictSettings` that were given."""
    subject = named_subject(inputs, device)
    predict = Predict(**chosen | {"sigma": sigma_for(subject, chosen.get("sigma"))}, limit=limit)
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

from functools import partial
from pathlib import Path

from geoviz.cli.inputs import Inputs
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import write_output
from geoviz.cli.work.example_folder import write_examples
from geoviz.cli.work.gate import report_and_gate
from geoviz.cli.work.subjects import Result, heading, named_subject, names_in_json, with_other_reading
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.agreement import as_agreement
from geoviz.measures.attack import Attack
from geoviz.measures.measure import measured
from geoviz.measures.measurement import Measurement
from geoviz.reports.examples import check_fits_a_png, examples_of_attack
from geoviz.reports.gate import Measured, check_measurements, refuse_unmeasured
from geoviz.reports.requirements import Requirement
from geoviz.store import Store
from geoviz.views.per_image import attack_rows_table, csv_file
from geoviz.views.result_tables import attack_table


def run_attack(
    inputs: Inputs,
    settings: AttackSettings,
    limit: int,
    per_image: Path | None,
    examples: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
) -> None:
    subject = named_subject(inputs, device)
    attack = Attack(**settings.model_dump(), limit=limit).with_defaults(subject)
    clean = Accuracy(limit=attack.limit)
    refuse_unmeasured(requirements, subject, [clean, attack])
    if remark := attack.units_note(subject.data.spec):
        note(f"Note: {remark}")
    saved = {}
    if examples:
        check_fits_a_png(subject.data, attack.radius)
        attacked = show_progress(attack.run(subject))  # Stored rows don't hold the images.
        rows = attack.rows_of(attacked, subject)
        found = show_progress(examples_of_attack(subject, attack.examples(subject), attacked))
        saved["examples"] = write_examples(examples, found, subject.data)
    else:
        rows = _rows(attack, subject)
    if per_image:
        answers = show_progress(measured(Store.default(), subject, clean))
        write_output(per_image, csv_file(attack_rows_table(rows, answers, subject.data)))
    summary, parts = with_other_reading(subject, _result(subject, rows), partial(_result_of_reading, attack))
    # The attack's rows have the clean answers too.
    checks = check_measurements(requirements, subject, [Measured(clean, rows), Measured(attack, rows)])
    report_and_gate(as_json, (summary | saved, parts), checks)


def _rows(attack: Attack, subject: Subject) -> Measurement:
    return show_progress(measured(Store.default(), subject, attack))


def _result_of_reading(attack: Attack, reading: Subject) -> Result:
    return _result(reading, _rows(attack, reading))


def _result(subject: Subject, rows: Measurement) -> Result:
    summary = rows.details["summary"]
    if not subject.data.labelled:
        summary = as_agreement(summary)
    return names_in_json(subject) | summary, [heading(subject, len(rows)), attack_table(summary)]

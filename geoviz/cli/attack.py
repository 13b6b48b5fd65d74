from functools import partial
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Result, heading, named_subject, names_in_json, report_on_readings
from geoviz.cli.output import note, show_progress
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.library.opening import Subject
from geoviz.measures.agreement import as_agreement
from geoviz.measures.attack import Attack
from geoviz.measures.defaults import EPS_HELP
from geoviz.measures.measure import measured
from geoviz.store import Store
from geoviz.views.result_tables import attack_table


@click.command()
@options.model
@options.options_for(AttackSettings.model_fields, eps=EPS_HELP)
@options.data
@options.limit(1000)
@options.device
@options.as_json
def command(model: str, data: str | None, declared: options.Declared, device: str, as_json: bool, **flags: Any) -> None:
    attack = Attack(**options.given(flags))
    subject = named_subject(model, data, device, declared)
    attack = attack.with_defaults(subject)
    if remark := attack.units_note(subject.data.spec):
        note(f"Note: {remark}")
    report_on_readings(as_json, subject, partial(_result, attack))


def _result(attack: Attack, subject: Subject) -> Result:
    measurement = show_progress(measured(Store.default(), subject, attack))
    summary = measurement.details["summary"]
    if not subject.data.labelled:
        summary = as_agreement(summary)
    return names_in_json(subject) | summary, [heading(subject, len(measurement)), attack_table(summary)]

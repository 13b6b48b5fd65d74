from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Subject
from geoviz.cli.output import note, report, show_progress
from geoviz.evaluation.attacks.evaluation import attack_steps
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.figures.tables import attack_table


@click.command()
@options.model
@options.options_for(AttackSettings.model_fields)
@options.data
@options.limit(1000)
@options.device
@options.as_json
def command(model: str, data: str | None, limit: int, device: str, as_json: bool, **flags: Any) -> None:
    settings, subject = AttackSettings(**options.given(flags)), Subject.named(model, data, device)
    if settings.norm == "linf" and settings.radius >= 1 and subject.data.spec.bounds:
        note(
            f"Note: pixels run from 0 to 1, so this ball holds every image. Did you mean --eps {settings.radius:g}/255?"
        )
    test = subject.data.test.limited(limit)
    result = show_progress(attack_steps(subject.model, test.stored, test.labels, settings))
    report(as_json, subject.names() | result.summary(), subject.heading(len(test)), attack_table(result))

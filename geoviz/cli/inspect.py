from pathlib import Path
from typing import Any

import click

from geoviz.checkpoints.findings import SCALE, SIZE, Findings
from geoviz.cli import options
from geoviz.cli.inputs import Result, named_subject, report_on_readings
from geoviz.cli.output import show_progress
from geoviz.cli.output_files import output_file, write_output
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.opening import NotRecognisedError, Subject
from geoviz.reports.inspection import inspect
from geoviz.reports.report import InspectSettings, Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.settings import command_line
from geoviz.store import Store
from geoviz.views.report_html import html_report
from geoviz.views.report_json import summary
from geoviz.views.report_sections import network_section
from geoviz.views.report_terminal import terminal_report
from geoviz.views.table import Table

_MOST_TENSORS_SHOWN = 60


@click.command()
@options.model
@options.data
@options.options_for(InspectSettings.model_fields)
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the report as one HTML file.")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    out: Path | None,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = InspectSettings(**options.given(flags))
    try:
        subject = named_subject(model, data, device, declared, output=out)
    except NotRecognisedError as refusal:
        raise UserError(_with_tensors(refusal)) from None
    line = command_line(
        "inspect",
        model,
        *declared.flags(),
        data=subject.data.name,
        **settings.model_dump(exclude_defaults=True),
    )

    def result_of(reading: Subject) -> Result:
        if reading is not subject:  # A stored report would open the file's own reading again.
            result = show_progress(inspect(Store.default(), reading, settings))
            return summary(result, None), list(terminal_report(result))
        result = _report_on(subject, settings)
        if out:
            write_output(out, html_report(result, subject.findings, line).encode())
        parts = [*terminal_report(result), *_how_it_was_read(subject.findings)]
        if result.seen and not out:
            parts += [" ", "To see the damaged and the attacked images, add --report report.html."]
        return summary(result, subject.findings) | {"command": line}, parts

    report_on_readings(as_json, subject, result_of)


def _report_on(subject: Subject, settings: InspectSettings) -> Report:
    store = Store.default()
    if subject.digest is None:
        return show_progress(inspect(store, subject, settings))
    request = InspectRequest.of(subject, settings)
    job = StoredReport.create(store, request)
    show_progress(run_job(store, job, work=lambda: StoredReport.read(job).inspect(store, subject), wait=True))
    stored = StoredReport.find(store, request)
    if not (stored and stored.report and stored.report.finished):
        raise UserError("The report was stopped. The same command goes on with it.")
    return stored.report


def _how_it_was_read(findings: Findings | None) -> list[str | Table]:
    if not (findings and findings.best):
        return list(findings.notes) if findings else []
    section = network_section(findings)
    inputs = "; ".join(f"{choice}: {findings.best.picks[choice]}" for choice in (SCALE, SIZE))
    return [" ", section.text, inputs, section.table or ""]


def _with_tensors(refusal: NotRecognisedError) -> str:
    tensors = refusal.findings.tensors
    lines = [
        str(refusal),
        "The options are --data, --arch, --mean, --std, --input-size, --set, --trust and --model.",
        *(f"  {name}  {list(shape)}" for name, shape in tensors[:_MOST_TENSORS_SHOWN]),
    ]
    if len(tensors) > _MOST_TENSORS_SHOWN:
        lines.append(f"  and {len(tensors) - _MOST_TENSORS_SHOWN} more")
    return "\n".join(lines)

from functools import partial
from pathlib import Path

import click

from geoviz.checkpoints.findings import SCALE, SIZE, Findings
from geoviz.cli.inputs import Inputs
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import write_output
from geoviz.cli.work.example_folder import write_examples
from geoviz.cli.work.gate import report_and_gate
from geoviz.cli.work.jobs import finished_job
from geoviz.cli.work.subjects import Result, named_subject, with_other_reading
from geoviz.errors import UserError
from geoviz.library.opening import NotRecognisedError, Subject
from geoviz.measures.scratch import store_for
from geoviz.reports.examples import check_fits_a_png, smallest_examples
from geoviz.reports.gate import check_measurements, refuse_unmeasured
from geoviz.reports.inspection import budget_for, inspect
from geoviz.reports.per_image import image_rows, measures_with_rows, tables_of
from geoviz.reports.report import Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.reports.requirements import Requirement
from geoviz.reports.settings import InspectSettings
from geoviz.settings import command_line
from geoviz.store import Store
from geoviz.views.failures import failure_sections
from geoviz.views.per_image import coverage_text, csv_file, report_table
from geoviz.views.report_html import html_report
from geoviz.views.report_json import summary
from geoviz.views.report_sections import network_section
from geoviz.views.report_terminal import terminal_report
from geoviz.views.table import Table
from geoviz.views.verdict import hardening_advice

_MOST_TENSORS_SHOWN = 60


def run_inspect(
    inputs: Inputs,
    settings: InspectSettings,
    out: Path | None,
    per_image: Path | None,
    examples: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
) -> None:
    try:
        subject = named_subject(inputs, device)
    except NotRecognisedError as refusal:
        raise UserError(_with_tensors(refusal)) from None
    store, subject = click.get_current_context().with_resource(store_for(subject))
    if examples:
        check_fits_a_png(subject.data)
    if requirements:
        refuse_unmeasured(
            requirements, subject, [each for each, _ in measures_with_rows(budget_for(subject, settings))]
        )
    line = command_line(
        "inspect",
        inputs.model,
        *inputs.declared.flags(),
        data=subject.data.name,
        **settings.model_dump(exclude_defaults=True),
    )
    report = _report_on(store, subject, settings)
    content = summary(report, subject.findings) | {"command": line}
    parts = [*terminal_report(report), *_how_it_was_read(subject.findings)]
    tables = show_progress(tables_of(store, subject, report))
    images = image_rows(subject, tables)
    if out:
        weakest = failure_sections(images, subject.data, report)
        write_output(out, html_report(report, subject.findings, line, weakest).encode())
    elif report.seen:
        parts += [" ", "To see the weakest, the damaged and the attacked images, add --report report.html."]
    if advice := hardening_advice(report, inputs.model, inputs.declared.flags()):
        parts.append(advice)
    if per_image:
        write_output(per_image, csv_file(report_table(images, subject.data)))
    if examples:
        found = show_progress(smallest_examples(subject, images, settings.seed))
        content["examples"] = write_examples(examples, found, subject.data)
    if (per_image or examples) and coverage_text(images):
        note(f"Note: {coverage_text(images)}")
    result = with_other_reading(subject, (content, parts), partial(_result_of_reading, settings))
    report_and_gate(as_json, result, check_measurements(requirements, subject, tables))


def _result_of_reading(settings: InspectSettings, reading: Subject) -> Result:
    """Not as a stored report, which would open the file's own reading again."""
    report = show_progress(inspect(Store.default(), reading, settings))
    return summary(report, None), list(terminal_report(report))


def _report_on(store: Store, subject: Subject, settings: InspectSettings) -> Report:
    request = InspectRequest.of(subject, settings)
    if_stopped = "The report was stopped. The same command goes on with it."
    stored = finished_job(StoredReport, store, request, lambda stored: stored.inspect(store, subject), if_stopped)
    report = stored.named_as(request).report
    assert report
    return report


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

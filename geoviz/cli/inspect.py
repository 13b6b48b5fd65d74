from functools import partial
from pathlib import Path
from typing import Any

import click

from geoviz.checkpoints.findings import SCALE, SIZE, Findings
from geoviz.cli import options
from geoviz.cli.example_folder import examples_option, write_examples
from geoviz.cli.gate import report_and_gate, require_option
from geoviz.cli.inputs import Result, named_subject, with_other_reading
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import output_file, per_image_option, write_output
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.opening import NotRecognisedError, Subject
from geoviz.measures.scratch import store_for
from geoviz.reports.examples import check_fits_a_png, smallest_examples
from geoviz.reports.gate import check_measurements, refuse_unmeasured
from geoviz.reports.inspection import budget_for, inspect
from geoviz.reports.per_image import image_rows, measures_with_rows, tables_of
from geoviz.reports.report import InspectSettings, Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.reports.requirements import INSPECT_FIGURES, Requirement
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


@click.command()
@options.model
@options.data
@options.options_for(InspectSettings.model_fields)
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the report as one HTML file.")
@per_image_option
@examples_option
@require_option(INSPECT_FIGURES, "robust_accuracy@linf>=0.5")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    out: Path | None,
    per_image: Path | None,
    examples: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = InspectSettings(**options.given(flags))
    try:
        subject = named_subject(model, data, device, declared, output=out, further_outputs=[per_image, examples])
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
        model,
        *declared.flags(),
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
    if advice := hardening_advice(report, model, declared.flags()):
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

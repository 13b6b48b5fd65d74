import pkgutil
import sys
from pathlib import Path
from typing import Any

import click
from torch import nn

from geoviz.checkpoints.findings import SCALE, SIZE, Findings, Hints
from geoviz.cli import options
from geoviz.cli.inputs import named_subject
from geoviz.cli.output import report, show_progress
from geoviz.cli.output_files import output_file, refuse_to_replace, write_output
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.opening import NotRecognisedError, Subject
from geoviz.reports.inspection import inspect
from geoviz.reports.report import InspectSettings, Report
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.settings import command_line
from geoviz.store import Store
from geoviz.views import verdict
from geoviz.views.report_html import html_report
from geoviz.views.report_sections import network_section
from geoviz.views.table import Table

_HINT_FIELDS = {name: Hints.model_fields[name] for name in ("weights", "trust")}
_MOST_TENSORS_SHOWN = 60


@click.command()
@options.model
@options.data
@options.options_for(InspectSettings.model_fields | _HINT_FIELDS)
@click.option(
    "--set", "choices", multiple=True, metavar="CHOICE=OPTION", help="Correct a choice, as in activation=Tanh."
)
@click.option("--model", "factory", metavar="MODULE:FACTORY", help="Your own code that builds the network. It is run.")
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the report as one HTML file.")
@options.device
@options.as_json
def command(
    model: str,
    data: str | None,
    declared: options.Declared,
    choices: tuple[str, ...],
    factory: str | None,
    out: Path | None,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    given = options.given(flags)
    settings = InspectSettings(**{name: value for name, value in given.items() if name not in _HINT_FIELDS})
    corrections = {name.strip(): label.strip() for name, _, label in (each.partition("=") for each in choices)}
    hints = Hints(choices=corrections, **{name: value for name, value in given.items() if name in _HINT_FIELDS})
    network = _built(factory) if factory else None
    if network is not None:
        refuse_to_replace(out, _source_files(factory, network))
    try:
        subject = named_subject(model, data, device, declared, hints=hints, network=network, output=out)
    except NotRecognisedError as refusal:
        raise UserError(_with_tensors(refusal)) from None
    result = _report_on(subject, settings)
    line = command_line(
        "inspect",
        model,
        *hints.flags(),
        data=subject.data.name,
        **declared._asdict(),
        model=factory,
        **settings.model_dump(exclude_defaults=True),
    )
    findings = subject.findings
    if out:
        write_output(out, html_report(result, findings, line).encode())
    lines = [verdict.headline(result), *verdict.verdict(result), verdict.certificate_advice(result)]
    report(as_json, verdict.summary(result, findings) | {"command": line}, *_how_it_was_read(findings), *lines)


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
        return []
    section = network_section(findings)
    inputs = "; ".join(f"{choice}: {findings.best.picks[choice]}" for choice in (SCALE, SIZE))
    return [section.text, inputs, section.table or "", " "]


def _with_tensors(refusal: NotRecognisedError) -> str:
    tensors = refusal.findings.tensors
    lines = [
        str(refusal),
        "The options are --data, --mean, --std, --input-size, --set, --trust and --model package.module:factory.",
        *(f"  {name}  {list(shape)}" for name, shape in tensors[:_MOST_TENSORS_SHOWN]),
    ]
    if len(tensors) > _MOST_TENSORS_SHOWN:
        lines.append(f"  and {len(tensors) - _MOST_TENSORS_SHOWN} more")
    return "\n".join(lines)


def _source_files(factory: str | None, network: nn.Module) -> list[Path]:
    modules = (sys.modules.get(name) for name in (str(factory).partition(":")[0], type(network).__module__))
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]


def _built(factory: str) -> nn.Module:
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = pkgutil.resolve_name(factory)()
    except Exception as error:  # The user's code can fail in any way.
        raise UserError(
            f"--model {factory} failed ({type(error).__name__}: {error}). Use package.module:factory."
        ) from None
    if not isinstance(module, nn.Module):
        raise UserError(f"--model {factory} gave {type(module).__name__}. It must return an nn.Module.")
    return module

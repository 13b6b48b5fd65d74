import pkgutil
import sys
from pathlib import Path
from typing import Any

import click
from torch import nn

from geoviz.checkpoints.findings import Findings, Hints
from geoviz.cli import options
from geoviz.cli.inputs import named_data
from geoviz.cli.output import note, output_file, report, show_progress
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.imports import Imported, imported, recognised
from geoviz.experiments.inspection import verdict
from geoviz.experiments.inspection.document import html_report
from geoviz.experiments.inspection.inspector import Inspector
from geoviz.experiments.inspection.report import InspectSettings, Report
from geoviz.experiments.inspection.sections import network_section
from geoviz.experiments.inspection.stored import InspectRequest, inspection_job, read_report
from geoviz.experiments.jobs import run_job
from geoviz.experiments.library import IMPORTS, ModelFile, find_model, fitted
from geoviz.settings import command_line
from geoviz.store import Store
from geoviz.store.files import write_atomically

_HINT_FIELDS = {name: field for name, field in Hints.model_fields.items() if name != "choices"}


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
    choices: tuple[str, ...],
    factory: str | None,
    out: Path | None,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    given, store, chosen = options.given(flags), Store.default(), pick_device(device)
    settings = InspectSettings(**{name: value for name, value in given.items() if name not in _HINT_FIELDS})
    corrections = {name.strip(): label.strip() for name, _, label in (each.partition("=") for each in choices)}
    hints = Hints(choices=corrections, **{name: value for name, value in given.items() if name in _HINT_FIELDS})
    file, dataset = find_model(store, model), named_data(data) if data else None
    result: Report | None
    if factory:
        built, found = show_progress(recognised(file.path, dataset, hints, _built(factory)))
        findings: Findings | None = _accepted(file, found)
        assert built
        dataset = dataset or load_dataset(built.card.data)
        result = show_progress(Inspector(file.path.name, built.to(chosen), dataset, settings, store).steps())
    else:
        file, findings = _stored_model(store, file, dataset, hints)
        dataset = fitted(loaded := file.load(), dataset or load_dataset(file.own_data(loaded)))
        show_progress(run_job(store, job := inspection_job(store, InspectRequest.of(file, dataset, settings)), device))
        if not ((result := read_report(job)) and result.finished):
            raise UserError("The report was stopped. The same command goes on with it.")
    line = command_line(
        "inspect", model, *hints.flags(), data=dataset.name, model=factory, **settings.model_dump(exclude_defaults=True)
    )
    if out:
        write_atomically(out, html_report(result, findings, line).encode())
    network = network_section(findings) if findings else None
    inputs = (
        findings
        and findings.best
        and "; ".join(f"{k}: {findings.best.picks[k]}" for k in ("normalization", "input size"))
    )
    lead = [network.text, inputs or "", network.table or "", " "] if network else []
    lines = [verdict.headline(result), *verdict.verdict(result), verdict.certificate_advice(result)]
    report(as_json, verdict.summary(result, findings) | {"command": line}, *lead, *lines)


def _stored_model(
    store: Store, file: ModelFile, data: Dataset | None, hints: Hints
) -> tuple[ModelFile, Findings | None]:
    if file.is_ours(hints):
        job = store.job(IMPORTS, file.name)
        findings = Imported.read(job).findings if job else None
        return file, findings if findings and findings.best else None
    result = show_progress(imported(store, file, data, hints))
    assert result.findings
    findings = _accepted(file, result.findings)
    return find_model(store, result.job.id), findings


def _accepted(file: ModelFile, findings: Findings) -> Findings:
    if findings.doubt:
        shown = [f"  {name}  {list(shape)}" for name, shape in findings.tensors[:60]]
        more = [f"  and {len(findings.tensors) - 60} more"] * (len(findings.tensors) > 60)
        flags = (
            "The options are --data, --mean, --std, --input-size, --set, --trust and --model package.module:factory."
        )
        raise UserError("\n".join([f"{file.path.name}: {findings.doubt}", flags, *shown, *more]))
    if findings.question:
        ways = (Hints(choices={name: both[side] for name, both in findings.differences().items()}) for side in (0, 1))
        first, second = (command_line(*way.flags()).removeprefix("geoviz ") for way in ways)
        note(f"{findings.question}\nThis report assumes {first}. For the other, add {second}")
    return findings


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

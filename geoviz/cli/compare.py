from pathlib import Path
from typing import Any

import click

from geoviz.checkpoints.findings import Hints
from geoviz.cli import options
from geoviz.cli.gate import report_and_gate, require_option
from geoviz.cli.inputs import data_files, named_data
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import output_file, refuse_to_replace, write_output
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.hub import fetch_model
from geoviz.library.model_files import ModelFile, find_model
from geoviz.library.opening import Subject, open_subject
from geoviz.measures.metrics import Metric
from geoviz.reports.common_ground import check_model_count, planned
from geoviz.reports.comparing import shared_metrics
from geoviz.reports.comparison import CompareSettings, Comparison
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.gate import check_differences
from geoviz.reports.requirements import COMPARE_FIGURES, Requirement, metric_for, required_radii
from geoviz.settings import flag
from geoviz.store import Store
from geoviz.views.comparison_outputs import comparison_summary, html_comparison, terminal_comparison
from geoviz.views.comparison_words import comparison_notes
from geoviz.wording import naming

_DECLARING = [flag(name) for name in Hints.model_fields if name not in ("strict", "choices")] + ["--set"]
_BY_ITS_ID = (
    "In a comparison, a model that needs declared facts is given by its stored id. `geoviz predict MODEL --limit 1`, "
    "with those facts and the data, stores it and prints the id."
)


def _refuse_facts(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise UserError(f"Facts such as --arch or --mean would not say which model they are about. {_BY_ITS_ID}")


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="BASELINE MODEL...")
@click.option("--data", help="A data set's name, or an .npz, CSV, folder or zip; by default the baseline's own.")
@options.options_for(CompareSettings.model_fields)
@click.option("--strict", is_flag=True, help="Refuse a model about which anything is guessed.")
@click.option(*_DECLARING, "facts", hidden=True, expose_value=False, callback=_refuse_facts)
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the comparison as one HTML file.")
@require_option(COMPARE_FIGURES, "clean_accuracy>=-0.02", "A bound on each later model's figure less the baseline's")
@options.device
@options.as_json
def command(
    models: tuple[str, ...],
    data: str | None,
    strict: bool,
    out: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    check_model_count(len(models))
    settings = CompareSettings(**options.given(flags))
    subjects = _opened(models, data, device, strict, out)
    radii = required_radii(requirements)
    metrics = _metrics_for(requirements, subjects, settings) if requirements else []
    request = CompareRequest.of(subjects, settings, radii)
    comparison = _comparison(request, subjects)
    for text in comparison_notes(comparison):
        note(f"Note: {text}")
    parts = terminal_comparison(comparison)
    if out:
        write_output(out, html_comparison(comparison, request.command()).encode())
    else:
        parts.append("To see the curves and the images on which they differ, add --report comparison.html.")
    summary = comparison_summary(comparison) | {"command": request.command()}
    report_and_gate(as_json, (summary, parts), check_differences(requirements, comparison, metrics))


def _opened(models: tuple[str, ...], data: str | None, device: str, strict: bool, out: Path | None) -> list[Subject]:
    store = Store.default()
    files = []
    for model in models:  # All are found first, as opening one may take minutes.
        show_progress(fetch_model(model))
        files.append(find_model(store, model))
        refuse_to_replace(out, files[-1].paths())
    dataset = named_data(data) if data else None
    subjects = []
    for file in files:
        subjects.append(_subject(file, dataset, device, strict))
        dataset = dataset or named_data(subjects[0].data.name)
        refuse_to_replace(out, data_files(dataset.name))
    return subjects


def _subject(file: ModelFile, data: Dataset | None, device: str, strict: bool) -> Subject:
    try:
        subject = show_progress(open_subject(Store.default(), file, data, hints=Hints(strict=strict), device=device))
    except UserError as error:
        asks_for_facts = any(each in str(error) for each in _DECLARING)
        raise UserError(f"{naming([file.name], str(error))} {_BY_ITS_ID if asks_for_facts else ''}".strip()) from None
    if subject.name != file.name:
        note(f"{file.name} is stored as {subject.name}.")
    return subject


def _metrics_for(requirements: list[Requirement], subjects: list[Subject], settings: CompareSettings) -> list[Metric]:
    """What will be compared. It refuses a requirement on anything else."""
    subjects, measures = planned(subjects, settings)
    radii = required_radii(requirements)
    metrics = [metric for measure in measures for metric in shared_metrics(measure, subjects, radii)]
    for requirement in requirements:
        metric_for(requirement, metrics, measures)
    return metrics


def _comparison(request: CompareRequest, subjects: list[Subject]) -> Comparison:
    store = Store.default()
    job = StoredComparison.create(store, request)
    show_progress(run_job(store, job, work=lambda: StoredComparison.read(job).compare(store, subjects), wait=True))
    stored = StoredComparison.find(store, request)
    if not (stored and stored.comparison and stored.comparison.finished):
        raise UserError("The comparison was stopped. The same command goes on with it.")
    return stored.comparison

from pathlib import Path

from geoviz.checkpoints.findings import Hints
from geoviz.cli.declaring import BY_ITS_ID, DECLARING
from geoviz.cli.inputs import data_files
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import refuse_to_replace, write_output
from geoviz.cli.work.gate import report_and_gate
from geoviz.cli.work.jobs import finished_job
from geoviz.cli.work.subjects import named_data
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.library.model_files import ModelFile
from geoviz.library.opening import Subject, open_subject
from geoviz.measures.metrics import Metric
from geoviz.reports.common_ground import planned
from geoviz.reports.comparing import shared_metrics
from geoviz.reports.comparison import Comparison
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.gate import check_differences, metric_for
from geoviz.reports.requirements import Requirement, required_radii
from geoviz.reports.settings import CompareSettings
from geoviz.store import Store
from geoviz.views.comparison_outputs import comparison_summary, html_comparison, terminal_comparison
from geoviz.views.comparison_words import comparison_notes
from geoviz.wording import naming


def run_compare(
    files: list[ModelFile],
    data: str | None,
    settings: CompareSettings,
    strict: bool,
    out: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
) -> None:
    subjects = _opened(files, data, device, strict, out)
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


def _opened(files: list[ModelFile], data: str | None, device: str, strict: bool, out: Path | None) -> list[Subject]:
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
        asks_for_facts = any(each in str(error) for each in DECLARING)
        raise UserError(f"{naming([file.name], str(error))} {BY_ITS_ID if asks_for_facts else ''}".strip()) from None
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
    if_stopped = "The comparison was stopped. The same command goes on with it."
    stored = finished_job(StoredComparison, store, request, lambda stored: stored.compare(store, subjects), if_stopped)
    comparison = stored.named_as(request).comparison
    assert comparison
    return comparison

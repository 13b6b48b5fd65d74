"""Opening the model and the data that a command names, and saying what they are."""

import shlex
from collections.abc import Callable
from typing import Any

from geoviz.checkpoints.findings import Findings, Hints
from geoviz.cli.inputs import Inputs, data_files
from geoviz.cli.output import note, report, show_progress
from geoviz.cli.output_files import refuse_to_mix
from geoviz.data.dataset import Dataset
from geoviz.data.download import download
from geoviz.data.loading import load_dataset, needs_download
from geoviz.data.names import canonical
from geoviz.library.factories import built_by, source_files
from geoviz.library.opening import Subject, open_subject, other_reading
from geoviz.measures.defaults import default_sigma
from geoviz.models.classifier import ModelCard
from geoviz.store import Store
from geoviz.views.model_facts import facts_table
from geoviz.views.table import Table

Result = tuple[dict[str, Any], list[str | Table]]  # for --json, and for people


def named_data(name: str) -> Dataset:
    """Naming a data set on the command line asks for its download."""
    if needs_download(name := canonical(name)):
        show_progress(download(name))
    return load_dataset(name)


def named_subject(inputs: Inputs, device: str) -> Subject:
    """Prints what was assumed on the way."""
    file = inputs.file
    network = None
    if factory := inputs.declared.factory:
        network = built_by(factory)
        inputs.outputs.protect(source_files(factory, network))
    dataset = named_data(inputs.data) if inputs.data else None
    opening = open_subject(Store.default(), file, dataset, hints=inputs.hints, network=network, device=device)
    subject = show_progress(opening)
    inputs.outputs.protect(data_files(subject.data.name))
    refuse_to_mix(inputs.outputs.further, data_files(subject.data.name))
    if subject.name != file.name:
        note(f"Stored as {subject.name}. `geoviz inspect` shows how it was read, and takes corrections.")
    for text in subject.data.notes:
        note(f"Note: {text}")
    if subject.findings and subject.findings.question:
        _note_both_readings(subject.findings)
    return subject


def _flags_of_reading(findings: Findings, side: int) -> str:
    return shlex.join(findings.hints_for(side, Hints()).flags())


def _note_both_readings(findings: Findings) -> None:
    question = findings.question.removeprefix(findings.tie_text()).strip()
    likelier, other = (_flags_of_reading(findings, side) for side in (0, 1))
    note(f"{question}\nThis assumes {likelier}. For the other, give {other}")


def report_on_readings(as_json: bool, subject: Subject, result_of: Callable[[Subject], Result]) -> None:
    summary, parts = with_other_reading(subject, result_of(subject), result_of)
    report(as_json, summary, *parts)


def with_other_reading(subject: Subject, result: Result, result_of: Callable[[Subject], Result]) -> Result:
    """The result, and after it that of any other reading of the file that fits as well."""
    summary, parts = result
    other = show_progress(other_reading(Store.default(), subject))
    if other and subject.findings:
        flags = _flags_of_reading(subject.findings, 1)
        other_summary, other_parts = result_of(other)
        summary = summary | {"other_reading": other_summary | {"flags": flags}}
        parts = [*parts, " ", f"The other reading, which fits as well ({flags}):", *other_parts]
    return summary, parts


def sigma_for(subject: Subject, given: float | None) -> float:
    if given is not None:
        return given
    card = subject.model.card
    if not card.sigma:
        note(f"Note: this model was not trained under noise, so sigma is {default_sigma(card)}.")
    return default_sigma(card)


def heading(subject: Subject, count: int) -> str:
    noun = "images" if subject.data.spec.kind == "image" else "examples"
    title = f"{subject.name} on {count:,} test {noun} of {subject.data.title}"
    return "\n".join([*facts_lines(subject.model.card), title])


def names_in_json(subject: Subject) -> dict[str, object]:
    names = {"model": subject.name, "data": subject.data.name, "notes": list(subject.data.notes)}
    return names | facts_in_json(subject.model.card)


def facts_in_json(card: ModelCard) -> dict[str, object]:
    return {"guessed": card.guessed, "sources": card.sources}


def facts_lines(card: ModelCard) -> list[str]:
    """None for a model that was trained here."""
    if not card.sources:
        return []
    return [f"{fact}: {value} ({source})" for fact, value, source in facts_table(card).rows if source]

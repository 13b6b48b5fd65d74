"""The model and the data that a command names."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from geoviz.checkpoints.findings import Findings, Hints
from geoviz.cli.options import Declared
from geoviz.cli.output import note, report, show_progress
from geoviz.cli.output_files import refuse_to_mix, refuse_to_replace, refuse_to_write_twice
from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import Dataset
from geoviz.data.download import download, raw_folder
from geoviz.data.loading import canonical, load_dataset, needs_download
from geoviz.library.factories import built_by, source_files
from geoviz.library.hub import fetch_model
from geoviz.library.model_files import find_model
from geoviz.library.opening import Subject, open_subject, other_reading, read_class_names
from geoviz.measures.defaults import default_sigma
from geoviz.models.classifier import ModelCard
from geoviz.paths import data_folder
from geoviz.store import Store
from geoviz.views.model_facts import facts_table
from geoviz.views.table import Table

Result = tuple[dict[str, Any], list[str | Table]]  # for --json, and for people


def named_data(name: str) -> Dataset:
    """Naming a data set on the command line asks for its download."""
    if needs_download(name := canonical(name)):
        show_progress(download(name))
    return load_dataset(name)


def data_files(name: str) -> list[Path]:
    """The files or folders that a data set may be read from."""
    name = canonical(name)
    if name not in CATALOG:
        return [data_folder() / name]
    return [data_folder() / f"{name}.npz", raw_folder(name)] if CATALOG[name].reader else []


def named_subject(
    model: str,
    data: str | None,
    device: str,
    declared: Declared,
    *,
    output: Path | None = None,
    further_outputs: Sequence[Path | None] = (),
) -> Subject:
    """Prints what was assumed on the way. The command will write `output`, and tables or images as the further ones."""
    further = [path for path in further_outputs if path]
    outputs = [output, *further] if output else further
    refuse_to_write_twice(outputs)
    refuse_to_mix(further, data_files(data) if data else [])

    def protect(inputs: list[Path]) -> None:
        for path in outputs:
            refuse_to_replace(path, inputs)

    store = Store.default()
    show_progress(fetch_model(model))
    file = find_model(store, model)
    protect(file.paths())
    protect(data_files(data) if data else [])
    hints = declared.hints
    if declared.class_names:
        protect([Path(declared.class_names)])
        hints = hints.corrected({}, class_names=read_class_names(declared.class_names))
    network = None
    if declared.factory:
        network = built_by(declared.factory)
        protect(source_files(declared.factory, network))
    dataset = named_data(data) if data else None
    subject = show_progress(open_subject(store, file, dataset, hints=hints, network=network, device=device))
    protect(data_files(subject.data.name))
    refuse_to_mix(further, data_files(subject.data.name))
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

"""The one way to open a model with its data, for the pages, the CLI, Python, jobs and sweeps."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from geoviz.checkpoints.declared import input_sources, refuse_guesses, with_source_of_class_names
from geoviz.checkpoints.findings import Findings, Hints
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset, name_at_hand
from geoviz.data.named_labels import without_named_labels
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.class_names import read_class_names
from geoviz.library.factories import built_by
from geoviz.library.hub import fetch_model, fetch_with_a_bar
from geoviz.library.imports import Import, ImportRequest, read_model
from geoviz.library.matching import match_data
from geoviz.library.model_files import ModelFile, find_model
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.models.facts import Fact, Source
from geoviz.models.fixed_size import with_resize_inside
from geoviz.steps import Steps, finish
from geoviz.store import Store
from geoviz.store.files import content_key

_NO_HINTS = Hints()


class NotRecognisedError(UserError):
    def __init__(self, file: ModelFile, findings: Findings) -> None:
        super().__init__(f"{file.path.name}: {findings.doubt}")
        self.findings = findings


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, and its data as it must be tested on it."""

    name: str
    digest: str | None  # None for the user's own class, whose code may change, so that nothing is stored for it
    model: Classifier
    data: Dataset
    findings: Findings | None = None  # how it was read, if it is somebody's checkpoint
    unlimited: "Subject | None" = None  # the subject that `limited` was called on

    def limited(self, limit: int | None) -> "Subject":
        """With only this many test examples, evenly spaced."""
        data = replace(self.data, test=self.data.test.limited(limit))
        return replace(self, data=data, unlimited=self.unlimited or self)


def open_subject(
    store: Store,
    model: str | os.PathLike[str] | ModelFile,
    data: str | Dataset | None = None,
    *,
    hints: Hints = _NO_HINTS,
    network: nn.Module | None = None,
    device: str = "auto",
) -> Steps[Subject]:
    """Without `data`, the model's own. Somebody's checkpoint is recognised and stored, once for each file.

    `network` is the user's own class, which the checkpoint's weights are loaded into.
    """
    chosen_device = pick_device(device)
    yield from fetch_model(model)
    file = model if isinstance(model, ModelFile) else find_model(store, model)
    dataset = load_dataset(data) if isinstance(data, str) else data
    strict = hints.strict
    hints = hints.model_copy(update={"strict": None})  # It changes no reading, so it makes no further import.
    findings: Findings | None
    if network is not None:
        classifier, findings = yield from _read(file, dataset, hints, network)
    else:
        source, hints = _corrected_at_its_source(store, file, hints)
        if source is not file and dataset is None and (data_name := file.load().card.data):
            dataset = load_dataset(name_at_hand(data_name))
        file = source
        if not file.is_ours or hints != _NO_HINTS:
            file = yield from _imported(store, file, dataset, hints)
        classifier = file.load()
        stored = Import.of_model(store, file.name)
        findings = stored.result if stored and stored.result and stored.result.layers else None
        _complete_sources(classifier, stored.request.hints if stored else _NO_HINTS)
    dataset = dataset or load_dataset(own_data(classifier))
    classifier = fitted_to_data(classifier, dataset)
    _settle_facts(classifier, dataset, findings, strict)
    classifier.to(chosen_device)
    digest = file.digest() if network is None else None
    dataset = match_data(classifier, dataset)
    if findings and findings.tie:
        dataset = dataset.noting(f"{findings.tie_text()} The likelier was taken.")
    if findings and findings.caution:
        dataset = dataset.noting(findings.caution)
    return Subject(file.name, digest, classifier, dataset, findings)


def _corrected_at_its_source(store: Store, file: ModelFile, hints: Hints) -> tuple[ModelFile, Hints]:
    """Facts about a stored import are applied to the file that it came from, on top of the earlier ones."""
    stored = Import.of_model(store, file.name) if file.in_store else None
    if stored is None or hints == Hints(class_names=hints.class_names):
        return file, hints
    source = ModelFile(stored.request.path, Path(stored.request.path))
    if not source.path.exists() or source.digest() != stored.request.digest:
        raise UserError(f"The file that {file.name} was read from has moved or changed. Give the file itself.")
    changes = hints.model_dump(exclude={"choices"}, exclude_none=True)
    return source, stored.request.hints.corrected(hints.choices, **changes)


def other_reading(store: Store, subject: Subject) -> Steps[Subject | None]:
    """The same file as read in the other of two ways that fit equally, where that may give other figures."""
    findings = subject.findings
    stored = Import.of_model(store, subject.name)
    if not (stored and findings and findings.tie and findings.runner_up and Path(stored.request.path).exists()):
        return None
    if subject.model.card.transform and not findings.question:  # Photographs nearly always tie on some detail.
        return None
    hints = findings.hints_for(1, stored.request.hints)
    hints = hints.model_copy(update={"choices": findings.runner_up.picks, "trust": True})
    file = ModelFile(stored.request.path, Path(stored.request.path))
    if file.digest() != stored.request.digest:
        return None
    model, _ = yield from _read(file, load_dataset(findings.data), hints)
    data = load_dataset(subject.data.name)
    model = fitted_to_data(model, data).to(device_of(subject.model))
    model.card = model.card.model_copy(update={"sources": subject.model.card.sources})
    return Subject(subject.name, content_key(subject.digest, "other reading"), model, match_data(model, data))


def _complete_sources(model: Classifier, hints: Hints) -> None:
    """An import that geoviz 0.1 stored has none on its card."""
    if not model.is_imported or model.card.sources:
        return
    is_onnx = model.core_spec is not None and model.core_spec.library == "onnx"
    sources: dict[Fact, Source] = {"network": "read" if is_onnx else "guessed"}
    if model.spec.kind == "image":
        sources |= input_sources(hints, stated=(), photographs=False)
    model.card = model.card.model_copy(update={"sources": sources})


def fitted_to_data(model: Classifier, data: Dataset | None) -> Classifier:
    """Photographs are fitted to the model as they are decoded. To any other data, the model is fitted."""
    if data is None or data.are_photographs or data.transform:
        return model
    return with_resize_inside(model, data.spec)


def _settle_facts(model: Classifier, data: Dataset | None, findings: Findings | None, strict: bool | None) -> None:
    if model.is_imported:
        model.card = with_source_of_class_names(model.card, data)
    if strict:
        refuse_guesses(model.card, findings)


def own_data(model: Classifier) -> str:
    """The gallery must work offline, so without full MNIST its sample stands in. Results name which was used."""
    if not model.card.data:
        raise UserError("This model comes with no images to test it on. Choose some data (--data).")
    return name_at_hand(model.card.data)


def _imported(store: Store, file: ModelFile, data: Dataset | None, hints: Hints) -> Steps[ModelFile]:
    job = Import.create(store, ImportRequest.of(file, data, hints))
    yield from run_job(store, job, wait=True)
    findings = Import.read(job).result
    if findings is None:
        raise UserError(f"Reading {file.path.name} was stopped. Ask again.")
    if findings.doubt:
        raise NotRecognisedError(file, findings)
    return find_model(store, job.id)


def _read(
    file: ModelFile, data: Dataset | None, hints: Hints, network: nn.Module | None = None
) -> Steps[tuple[Classifier, Findings]]:
    model, findings = yield from read_model(file, data, hints, network)
    if model is None:
        raise NotRecognisedError(file, findings)
    return model, findings


def load_model(
    source: str | os.PathLike[str],
    data: str | Path | Dataset | None = None,
    *,
    store: Store | None = None,
    model: nn.Module | str | None = None,
    strict: bool = False,
    **hints: Any,
) -> Classifier:
    """A gallery model, a run's model or anybody's checkpoint, on the CPU and in eval mode. Nothing is stored.

    `data` gives labelled images with which to work out what a checkpoint leaves open; without it, the data sets at
    hand are tried. `model` is your own network, or the name of its factory, which the weights are loaded into. With
    `strict`, a model about which anything would be guessed is refused. `hints` are the fields of `Hints`: arch, mean,
    std, input_size, resize, fit, interpolation, class_names, weights, choices and trust.
    """
    fetch_with_a_bar(source)
    file = find_model(store or Store.default(), source)
    if isinstance(hints.get("class_names"), str | os.PathLike):
        hints["class_names"] = read_class_names(os.fspath(hints["class_names"]))
    if file.is_ours and not file.takes_photographs:
        data = None
    elif isinstance(data, str | Path):
        data = load_dataset(name_at_hand(str(data)))
    elif data is not None:
        data = without_named_labels(data)
    network = built_by(model) if isinstance(model, str) else model
    classifier, findings = finish(_read(file, data, Hints(**hints), network))
    _complete_sources(classifier, _NO_HINTS)
    classifier = fitted_to_data(classifier, data)
    _settle_facts(classifier, data, findings, strict)
    if findings.tie:
        warnings.warn(f"{file.path.name}: {findings.tie_text()} The likelier was taken.", stacklevel=2)
    if findings.caution:
        warnings.warn(f"{file.title}: {findings.caution}", stacklevel=2)
    return classifier

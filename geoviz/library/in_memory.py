"""A model and its data as a Python caller has them: a module or a name, and tensors, a loader or a path."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from geoviz.checkpoints.declared import refuse_guesses, with_source_of_class_names
from geoviz.checkpoints.findings import Hints
from geoviz.data.dataset import Dataset
from geoviz.data.image_transform import ImageTransform
from geoviz.data.loading import load_dataset, name_at_hand
from geoviz.data.named_labels import without_named_labels
from geoviz.errors import UserError
from geoviz.library.class_names import read_class_names
from geoviz.library.given_examples import dataset_of, numbered_as_outputs
from geoviz.library.matching import match_data
from geoviz.library.opening import Subject, fitted_to_data, load_model, own_data
from geoviz.models.adapter import adapted
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.blueprint import Layer, Rebuilt
from geoviz.models.calling import placed
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.facts import Fact, Source
from geoviz.wording import listed

_FACTS_OF_A_MODULE = ("mean", "std", "class_names", "strict")


def subject_of(
    model: nn.Module | str | os.PathLike[str],
    data: Any = None,
    *,
    name: str | None = None,
    transform: ImageTransform | None = None,
    device: str | torch.device | None = None,
    **facts: Any,
) -> Subject:
    """Nothing is stored, and a module is neither copied nor changed. `facts` are those that `load_model` takes."""
    dataset = read_data(data)
    if isinstance(model, str | os.PathLike):
        name = name or os.fspath(model)
        model = load_model(model, dataset and _with_numbered_classes(dataset), **facts)
        device = device or "auto"
        facts = {"strict": facts.get("strict")}
    model = placed(model, device)
    strict = facts.pop("strict", None)
    if isinstance(model, Classifier):
        if transform or facts:
            raise UserError(
                "A model from a file brings its own preprocessing and classes. Correct them in load_model, and leave "
                f"out {listed([*facts] or ['transform'])} here."
            )
        dataset = dataset or load_dataset(own_data(model))
        classifier = fitted_to_data(model, dataset)
    else:
        if dataset is None:
            raise UserError("A module comes with no images to test it on. Pass some data.")
        classifier, dataset = _wrapped(model, dataset, transform, facts)
    if strict:
        refuse_guesses(classifier.card, None)
    if dataset.class_names or dataset.has_image_files:
        matched = match_data(classifier, dataset)
    else:
        matched = numbered_as_outputs(classifier, dataset)
    matched = replace(matched, notes=tuple(dict.fromkeys(matched.notes)))
    for note in matched.notes:
        warnings.warn(note, stacklevel=3)
    return Subject(name or classifier.card.arch, None, classifier, matched)


def read_data(data: Any) -> Dataset | None:
    """Examples that come as tensors have no class names yet."""
    if data is None:
        return None
    if isinstance(data, str | Path):
        return load_dataset(name_at_hand(str(data)))
    return without_named_labels(data) if isinstance(data, Dataset) else dataset_of(data)


def _with_numbered_classes(data: Dataset) -> Dataset:
    if data.class_names or data.has_image_files or not data.labelled:
        return data
    return replace(data, class_names=tuple(map(str, range(int(data.test.labels.max()) + 1))), ordered_by="labels")


def _wrapped(
    module: nn.Module, data: Dataset, transform: ImageTransform | None, facts: dict[str, Any]
) -> tuple[Classifier, Dataset]:
    if others := [fact for fact in facts if fact not in _FACTS_OF_A_MODULE]:
        raise UserError(f"Unknown setting {listed(others)}. For a module, give transform, mean, std or class_names.")
    if isinstance(facts.get("class_names"), str | os.PathLike):
        facts["class_names"] = read_class_names(os.fspath(facts["class_names"]))
    hints = Hints(**facts)
    sources: dict[Fact, Source] = {"network": "declared"}
    if transform or data.transform or data.are_photographs:
        sources["resize"] = "declared" if transform or data.transform else "guessed"
        data = data.seen_through(transform) if transform else data.for_training()
    mean = hints.mean or (0.0,)
    std = hints.std or (1.0,)
    layers: tuple[Layer, ...] = (Layer("core"),)
    if hints.mean or hints.std:
        if data.spec.kind != "image" or not {len(mean), len(std)} <= {1, data.spec.shape[0]}:
            raise UserError("The mean and the std are for images, and take one number or one for each channel.")
        sources["normalization"] = "declared"
        layers = (Layer("normalize", (mean, std)), *layers)
    with RandomSources(module).borrowed():
        adapter, _ = adapted(module, data.test.stored_at(slice(2)))
    card = ModelCard(
        arch=type(module).__name__,
        spec=data.spec,
        class_names=tuple(map(str, range(adapter.classes))),
        class_names_from=None,
        data="",
        mean=mean,
        std=std,
        transform=data.transform,
        sources=sources,
    )
    classifier = Classifier(card, Rebuilt(layers, {}, adapter))
    if hints.class_names:
        classifier.name_outputs(hints.class_names)
    classifier.card = with_source_of_class_names(classifier.card, data)
    return classifier, data

"""A data set as one model must be tested on it: numbered as its outputs, and without what it was trained on."""

import math
import warnings
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from geoviz.data.catalog import CATALOG, SAMPLE
from geoviz.data.classes import unnamed_output
from geoviz.data.dataset import Dataset
from geoviz.data.example_hashes import are_among, example_hashes
from geoviz.data.loading import load_dataset, name_at_hand
from geoviz.data.named_labels import with_named_labels
from geoviz.errors import UserError
from geoviz.models.class_matching import ClassMatcher
from geoviz.models.classifier import Classifier

_LARGEST_SET_COMPARED = 200_000_000  # values; Tiny ImageNet would take too long to load and hash


def load_dataset_for(source: str | Path = SAMPLE, *, model: nn.Module | None = None, whole: bool = False) -> Dataset:
    """A named set, a file in the data folder, or a path.

    With `model`, labels are that model's outputs, and the test split is what the commands would test it on.
    Without, data that comes as one part is divided as training does it, unless you ask for the `whole`.
    """
    data = load_dataset(source)
    if model is not None:
        data = match_data(model, data)
    elif not whole:
        data = data.divided()
    for note in data.notes:
        warnings.warn(note, stacklevel=2)
    return with_named_labels(data) if model is None else data


def match_data(model: nn.Module, data: Dataset) -> Dataset:
    if isinstance(model, Classifier):
        if model.spec.shape != data.spec.shape:
            raise UserError(
                f"The model takes inputs of shape {model.spec.shape}, but {data.title} has shape {data.spec.shape}. "
                "Choose data (--data) that fits it."
            )
        data = _without_training_examples(model, data)
    return _numbered_as_outputs(model, data)


def _numbered_as_outputs(model: nn.Module, data: Dataset) -> Dataset:
    matcher = ClassMatcher(model, data.train, data.class_names, data.ordered_by)
    try:
        order, notes = matcher.match()
    except UserError as error:
        raise UserError(f"{data.title}: {error}") from None
    names = matcher.output_names
    if names is None:
        name_of = dict(zip(order, data.class_names, strict=True))
        names = tuple(name_of.get(output, unnamed_output(output)) for output in range(matcher.outputs))
    if order != tuple(range(len(order))):
        new_labels = torch.tensor(order, device=data.test.labels.device)
        train = replace(data.train, labels=new_labels[data.train.labels])
        test = replace(data.test, labels=new_labels[data.test.labels])
        data = replace(data, train=train, test=test)
    return replace(data, class_names=names, ordered_by="list").noting(*notes)


def _without_training_examples(model: Classifier, data: Dataset) -> Dataset:
    card = model.card
    if data.undivided and card.split_from == data.test.fingerprint:
        return data.divided()
    if model.is_imported or {card.data, data.name} <= CATALOG.keys():
        return data
    hashes = model.training_hashes or _hashes_of_its_data(model)
    if hashes is None:
        return _with_unknown_overlap(model, data)
    seen = are_among(data.test.stored, hashes)
    count = int(seen.sum())
    if count == 0:
        return data
    overlap = f"{count:,} of the {len(seen):,} examples to be tested in {data.title} are in the model's training set"
    if data.undivided and count < len(seen) and card.data not in CATALOG:
        train, test = (data.test.subset(rows.nonzero().flatten()) for rows in (seen, ~seen))
        return replace(data, train=train, test=test, undivided=False).noting(f"{overlap}, and are left out.")
    return data.noting(f"{overlap}, so the figures flatter it. Test it on new examples.")


def _hashes_of_its_data(model: Classifier) -> bytes | None:
    """For a model that doesn't carry them: one trained on a named set, or by geoviz 0.1."""
    card = model.card
    name = name_at_hand(card.data)
    if name in CATALOG and CATALOG[name].train_size * math.prod(CATALOG[name].shape) > _LARGEST_SET_COMPARED:
        return None
    try:
        original = load_dataset(name)
    except UserError:
        return None
    if card.split_from not in (None, original.test.fingerprint):
        return None
    return example_hashes(original.divided().train.stored)


def _with_unknown_overlap(model: Classifier, data: Dataset) -> Dataset:
    if data.undivided and model.card.data == data.name:
        raise UserError(
            f"{data.title} has changed since the model was trained on it, so its test images can't be told from "
            "its training images. Give new test data (--data), or train again."
        )
    return data.noting(f"These examples were not compared with the model's training set, {model.card.data}.")

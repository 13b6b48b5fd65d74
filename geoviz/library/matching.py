"""A data set as one model must be tested on it: numbered as its outputs, and without what it was trained on."""

import math
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn

from geoviz.data import imagenet
from geoviz.data.catalog import CATALOG, SAMPLE
from geoviz.data.classes import possible_orders, unnamed_output
from geoviz.data.dataset import Dataset
from geoviz.data.example_hashes import hashes_of, rows_among
from geoviz.data.image_files import FileSplit
from geoviz.data.image_transform import ImageTransform
from geoviz.data.loading import load_dataset, name_at_hand
from geoviz.data.named_labels import with_named_labels
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import own_answers
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.class_matching import ClassMatcher
from geoviz.models.classifier import Classifier
from geoviz.paths import CLASSROOM_VARIABLE

_LARGEST_SET_COMPARED = 200_000_000  # values; Tiny ImageNet would take too long to load and hash


def load_dataset_for(
    source: str | Path = SAMPLE,
    *,
    model: nn.Module | None = None,
    whole: bool = False,
    transform: ImageTransform | None = None,
) -> Dataset:
    """A named set, a file in the data folder, or a path.

    With `model`, photographs are resized and cropped as it sees them, labels are its outputs, and the test split is
    what the commands would test it on. Without, data that comes as one part is divided as training does it, unless
    you ask for the `whole`. `transform` resizes and crops for a module of your own.
    """
    data = load_dataset(source)
    if transform is not None:
        if isinstance(model, Classifier):
            raise UserError("A model from load_model brings its own resize and crop. Leave out transform=.")
        data = data.seen_through(transform)
    if model is not None:
        data = match_data(model, data)
    elif data.labelled and not whole:
        data = data.divided()
    for note in data.notes:
        warnings.warn(note, stacklevel=2)
    return with_named_labels(data) if model is None else data


def match_data(model: nn.Module, data: Dataset) -> Dataset:
    if isinstance(model, Classifier):
        data = as_seen_by(model, data)
        if model.spec.shape != data.spec.shape:
            raise UserError(
                f"The model takes inputs of shape {model.spec.shape}, but {data.title} has shape {data.spec.shape}. "
                "Choose data (--data) that fits it."
            )
        data = _without_training_examples(model, data)
    matcher = ClassMatcher(model, data.train, data.class_names, data.ordered_by)
    if not data.labelled:
        return _with_own_answers(matcher, data)
    if _is_one_unknown_folder(matcher, data):
        note = f"Its only folder, '{data.class_names[0]}', is no class of the model, so it gives no labels."
        return _with_own_answers(matcher, data.noting(note))
    return _numbered_as_outputs(matcher, data)


def as_seen_by(model: Classifier, data: Dataset) -> Dataset:
    """Image files are decoded for the model that will see them. Other data stays as it is."""
    if model.card.transform and data.has_image_files:
        return data.seen_through(model.card.transform)
    if data.are_photographs and model.spec.kind == "image" and model.spec.shape[0] in (1, 3):
        return data.cropped_to(model.spec.shape)
    return data


def have_the_same_tests(first: Dataset, second: Dataset) -> bool:
    """The same examples with the same labels, though two models may see the files through different transforms."""
    if not (isinstance(first.test, FileSplit) and isinstance(second.test, FileSplit)):
        return first.test.fingerprint == second.test.fingerprint
    versions = [[file.version for file in split.files] for split in (first.test, second.test)]
    if versions[0] != versions[1] or first.labelled != second.labelled:
        return False
    return not first.labelled or torch.equal(first.test.labels, second.test.labels)


def _is_one_unknown_folder(matcher: ClassMatcher, data: Dataset) -> bool:
    """As when somebody zips a folder of photographs, whose name then looks like a class."""
    is_zip_of_images = data.has_image_files and data.name.lower().endswith(".zip")
    if not is_zip_of_images or not data.undivided or len(data.class_names) > 1:
        return False
    return not possible_orders(data.class_names, data.ordered_by, matcher.outputs, matcher.output_names)


def _with_own_answers(matcher: ClassMatcher, data: Dataset) -> Dataset:
    model = matcher.model

    def answer(images: Tensor) -> Tensor:
        with RandomSources(model).borrowed():
            return own_answers(model, images)

    test = cast(FileSplit, data.test).answered_by(answer)
    train = test if data.undivided else cast(FileSplit, data.train).answered_by(answer)
    names = matcher.output_names or tuple(map(unnamed_output, range(matcher.outputs)))
    data = replace(data, class_names=names, train=train, test=test, labelled=False, ordered_by="list")
    return data.noting("There are no labels, so the model's own answer to each unchanged image is the reference.")


def _numbered_as_outputs(matcher: ClassMatcher, data: Dataset) -> Dataset:
    try:
        order, notes = matcher.match()
    except UserError as error:
        raise UserError(f"{data.title}: {error}") from None
    names = matcher.output_names
    if names is None:
        name_of = dict(zip(order, data.class_names, strict=True))
        names = tuple(name_of.get(output, unnamed_output(output)) for output in range(matcher.outputs))
        if order == imagenet.imagenet_outputs(data.class_names, matcher.outputs, None):
            names = imagenet.distinct_names()
    if order != tuple(range(len(order))):
        new_labels = torch.tensor(order, device=data.test.device)
        train = data.train.relabelled(new_labels[data.train.labels])
        test = data.test.relabelled(new_labels[data.test.labels])
        data = replace(data, train=train, test=test)
    return replace(data, class_names=names, ordered_by="list").noting(*notes)


def _without_training_examples(model: Classifier, data: Dataset) -> Dataset:
    card = model.card
    if data.undivided and _was_split_from(model, data):
        return data.divided()
    if (model.is_imported and not model.training_hashes) or {card.data, data.name} <= CATALOG.keys():
        return data
    if card.data in CATALOG and data.are_photographs:  # A resized copy would not be recognised.
        return data
    hashes = model.training_hashes or _hashes_of_its_data(model)
    if hashes is None:
        return _with_unknown_overlap(model, data)
    seen = rows_among(data.test, hashes)
    count = int(seen.sum())
    if count == 0:
        return data
    overlap = f"{count:,} of the {len(seen):,} examples to be tested in {data.title} are in the model's training set"
    if data.undivided and count < len(seen) and card.data not in CATALOG:
        train, test = (data.test.subset(rows.nonzero().flatten()) for rows in (seen, ~seen))
        return replace(data, train=train, test=test, undivided=False).noting(f"{overlap}, and are left out.")
    return data.noting(f"{overlap}, so the figures flatter it. Test it on new examples.")


def _was_split_from(model: Classifier, data: Dataset) -> bool:
    card = model.card
    if card.split_from is None or not data.labelled:
        return False
    if card.split_from == data.test.fingerprint:
        return True
    # geoviz 0.1 kept no hashes, and knew a folder only by all its pixels.
    is_known_by_pixels = not model.training_hashes and card.data == data.name and data.test.is_lazy
    return is_known_by_pixels and data.test.fits_in_memory and card.split_from == data.test.in_memory().fingerprint


def _hashes_of_its_data(model: Classifier) -> bytes | None:
    """For a model that doesn't carry them: one trained on a named set, or by geoviz 0.1."""
    card = model.card
    if CLASSROOM_VARIABLE in os.environ and card.data not in CATALOG:
        return None  # A visitor's file could name any path on the server.
    name = name_at_hand(card.data)
    if name in CATALOG and CATALOG[name].train_size * math.prod(CATALOG[name].shape) > _LARGEST_SET_COMPARED:
        return None
    try:
        original = as_seen_by(model, load_dataset(name))
    except UserError:
        return None
    if card.split_from is None and (original.test.is_lazy or not original.labelled):
        return None  # A large folder is not decoded for this.
    if card.split_from is not None and not _was_split_from(model, original):
        return None
    return hashes_of(original.divided().train)


def _with_unknown_overlap(model: Classifier, data: Dataset) -> Dataset:
    if data.undivided and model.card.data == data.name:
        raise UserError(
            f"{data.title} has changed since the model was trained on it, so its test images can't be told from "
            "its training images. Give new test data (--data), or train again."
        )
    return data.noting(f"These examples were not compared with the model's training set, {model.card.data}.")

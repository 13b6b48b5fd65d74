"""Examples that a Python caller holds: tensors, a PyTorch data set or a loader."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import data as torch_data

from geoviz.data.dataset import Dataset, Split
from geoviz.data.files.arrays import MAX_BYTES
from geoviz.data.named_labels import NamedLabels
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import own_answers
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.calling import check_bounds, checked_inputs, checked_labels
from geoviz.models.classifier import Classifier

_TITLE = "the given examples"
_KINDS = (
    "Pass a name, a path, the result of load_dataset, a tensor of inputs, a pair (inputs, labels), or a PyTorch data "
    "set or loader that gives such pairs."
)


def dataset_of(given: Any) -> Dataset:
    """Its classes are named only if its labels come from `load_dataset`."""
    names = None
    if isinstance(given, Split):
        inputs, labels, names = given.stored, given.labels, given.names
    elif isinstance(given, Tensor | np.ndarray):
        inputs, labels = torch.as_tensor(given), None
    elif isinstance(given, torch_data.DataLoader):
        inputs, labels = _gathered(given)
    elif isinstance(given, torch_data.Dataset):
        inputs, labels = _gathered(torch_data.DataLoader(given, batch_size=64, collate_fn=_collated))
    elif isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], Tensor | np.ndarray):
        inputs, labels = torch.as_tensor(given[0]), given[1]
    else:
        raise UserError(f"The data can't be {type(given).__name__}. {_KINDS}")
    inputs = checked_inputs(torch.nn.Identity(), inputs).cpu()
    split = Split(inputs, torch.zeros(len(inputs), dtype=torch.long), names)
    check_bounds(split.spec, inputs)
    data = Dataset("", _TITLE, (), split, split, undivided=True, labelled=labels is not None)
    if isinstance(labels, NamedLabels):
        data = replace(data, class_names=labels.legend.class_names, ordered_by=labels.legend.ordered_by)
        labels = labels.positions()
    if labels is not None:
        split = split.relabelled(checked_labels(labels, len(inputs), classes=2**31).cpu())
    return replace(data, train=split, test=split)


def _collated(examples: list[Any]) -> Any:
    try:
        return torch_data.default_collate(examples)
    except (TypeError, RuntimeError) as error:
        raise UserError(
            f"The data set's examples can't be stacked: {error}. Give it a transform that makes tensors of one size, "
            "in [0, 1]."
        ) from None


def _gathered(batches: Iterable[Any]) -> tuple[Tensor, Tensor | None]:
    inputs, labels = [], []
    size = 0
    for batch in batches:
        parts = [batch] if isinstance(batch, Tensor) else batch
        if not isinstance(parts, tuple | list) or not all(isinstance(part, Tensor) for part in parts[:2]):
            raise UserError(f"A batch of this data is {type(batch).__name__}, not inputs and labels. {_KINDS}")
        inputs.append(parts[0].cpu())
        labels += [part.cpu() for part in parts[1:2]]
        size += parts[0].nbytes
        if size > MAX_BYTES:
            raise UserError(f"The data takes over {MAX_BYTES >> 30} GB. Pass a Subset of it, or its folder's path.")
    if not inputs:
        raise UserError("The data has no examples. Pass some.")
    return torch.cat(inputs), torch.cat(labels) if labels else None


def numbered_as_outputs(model: Classifier, data: Dataset) -> Dataset:
    """Plain numbers are the model's outputs. Without any, its own answers are the reference."""
    names = model.card.class_names
    inputs = checked_inputs(model, data.test.stored)
    if data.labelled:
        checked_labels(data.test.labels, len(inputs), len(names))
        return replace(data, class_names=names)
    with RandomSources(model).borrowed():
        split = data.test.relabelled(own_answers(model, inputs).cpu())
    note = "There are no labels, so the model's own answer to each unchanged input is the reference."
    return replace(data, class_names=names, train=split, test=split).noting(note)

"""Numbering a data set's classes as a model's outputs. Its answers may give a hint, but never a new order."""

import math
import shlex
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data import classes, imagenet
from geoviz.data.classes import ClassOrder, OrderedBy, list_classes
from geoviz.data.dataset import Split, evenly_spaced
from geoviz.data.example_hashes import are_among
from geoviz.data.named_labels import NamedLabels
from geoviz.errors import UserError
from geoviz.models.adapter import adapted
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.calling import checked_inputs, device_of, logits_of, top_class
from geoviz.models.classifier import Classifier

OTHER_ORDER = "Its classes may be in another order, which was not applied."
_REMEDY = "give the model's outputs in order, by the data's names (--class-names, or Class names on the Inspect page)"
_SAMPLE_SIZE = 240
_SAMPLE_VALUES = 10_000_000  # so that large images get a smaller sample
_LONGEST_HINT = 100  # outputs


def labels_as_outputs(model: nn.Module, inputs: Any, labels: Any) -> Any:
    """For Python callers. Labels from `load_dataset` are matched to the model by name; any others are its outputs."""
    inputs = torch.as_tensor(inputs)
    if isinstance(model, Classifier) and model.training_hashes and inputs.shape[1:] == model.spec.shape:
        count = int(are_among(inputs.detach(), model.training_hashes).sum())
        if count:
            warnings.warn(f"{count:,} of these {len(inputs):,} inputs are in the model's training set.", stacklevel=3)
    if not isinstance(labels, NamedLabels) or labels.shape != inputs.shape[:1]:
        return labels
    positions = labels.positions()
    examples = Split(checked_inputs(model, inputs), positions.to(inputs.device))
    matcher = ClassMatcher(model, examples, labels.legend.class_names, labels.legend.ordered_by)
    try:
        outputs, notes = matcher.match(few_examples=True)
    except UserError as error:
        raise UserError(f"{error} In Python, pass labels.tolist() if the labels already are its outputs.") from None
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return torch.tensor(outputs, device=positions.device)[positions]


class ClassMatcher:
    """`names` are the data's classes, which the labels of `examples` count through."""

    def __init__(self, model: nn.Module, examples: Split, names: Sequence[str], ordered_by: OrderedBy) -> None:
        self.examples = examples
        self.names = names
        self.ordered_by = ordered_by
        self.model: nn.Module
        if isinstance(model, Classifier):
            self.model = model
            self.outputs = len(model.card.class_names)
            self.names_from = model.card.class_names_from
            self.output_names = model.card.class_names if self.names_from else None
        else:
            with RandomSources(model).borrowed():
                self.model = adapter = adapted(model, examples.stored_at(slice(2)))[0]
            self.outputs = adapter.classes
            self.names_from = self.output_names = None

    def match(self, few_examples: bool = False) -> tuple[tuple[int, ...], list[str]]:
        """The output for each class, and what the user should be told about that.

        With `few_examples`, numbered folders keep their values unless the answers clearly follow the text order.
        """
        orders = classes.possible_orders(self.names, self.ordered_by, self.outputs, self.output_names)
        if not orders:
            raise self._mismatch()
        order = orders[0] if len(orders) == 1 else self._text_or_numbers(orders, few_examples)
        notes = []
        if order.assumption:
            ordered = sorted(zip(order.outputs, self.names, strict=True))
            names = list_classes([name for _, name in ordered])
            if len(ordered) == self.outputs:
                taken = f"the data's classes {order.assumption}: {names}"
            else:
                places = list_classes([str(output) for output, _ in ordered]).replace("'", "")
                taken = f"the numbers from 0 {order.assumption}, which puts {names} at outputs {places}"
            notes.append(
                f"The model names no classes, so its outputs are taken to be {taken}. If they are not, {_REMEDY}."
            )
        if self.names_from != "training" and (hint := self._hint(order.outputs)):
            notes.append(f"{OTHER_ORDER} {hint}")
        return order.outputs, notes

    @cached_property
    def _confusion(self) -> Tensor:
        """Counts by class and answer, on a sample that has every class in proportion."""
        size = min(_SAMPLE_SIZE, max(40, _SAMPLE_VALUES // math.prod(self.examples.spec.shape)))
        by_class = self.examples.labels.cpu().argsort(stable=True)
        sample = self.examples.subset(by_class[evenly_spaced(len(by_class), size)])
        with RandomSources(self.model).borrowed():
            answers = top_class(logits_of(self.model, sample.stored.to(device_of(self.model)))).cpu()
        answered = answers >= 0
        cells = (sample.labels.cpu()[answered], answers[answered])
        counts = torch.zeros(len(self.names), self.outputs, dtype=torch.long)
        return counts.index_put_(cells, torch.tensor(1), accumulate=True)

    def _hits(self, outputs: Sequence[int]) -> int:
        return int(self._confusion[range(len(outputs)), list(outputs)].sum())

    def _text_or_numbers(self, orders: list[ClassOrder], few_examples: bool) -> ClassOrder:
        """Both are conventions, so the answers may choose between them, but only clearly."""
        first, second = orders
        differing = [label for label, output in enumerate(first.outputs) if output != second.outputs[label]]
        hits = [sum(int(self._confusion[label, order.outputs[label]]) for label in differing) for order in orders]
        if abs(hits[0] - hits[1]) > 2.5 * math.sqrt(sum(hits)):  # a sign test
            return first if hits[0] > hits[1] else second
        if few_examples:
            return first
        raise UserError(
            f"The folders are numbered ({list_classes(self.names)}), and the model's answers don't show whether its "
            f"{self.outputs:,} outputs follow them as numbers (1, 2, 10) or as text (1, 10, 2). To say which, or "
            f"if it is neither, {_REMEDY}. {self._hint()}".strip()
        )

    def suggested_names(self) -> list[str] | None:
        """The outputs' names as the answers suggest them, if they clearly do."""
        better = self._better_order(())
        return self._names_in(better) if better else None

    def _better_order(self, applied: Sequence[int]) -> list[int] | None:
        """The order that the answers suggest, if it is clearly better than the one applied."""
        total = int(self._confusion.sum())
        before = self._hits(applied) if applied else 0
        clear_gain = max(5, 0.08 * total)
        most_possible = int(self._confusion.amax(dim=1).sum())
        if len(self.names) > self.outputs or most_possible - before < clear_gain:
            return None
        from scipy.optimize import linear_sum_assignment

        best: list[int] = linear_sum_assignment(self._confusion.numpy(), maximize=True)[1].tolist()
        after = self._hits(best)
        # With few examples of each class, some order fits anything.
        if after - before < clear_gain or after < max(total / 2, 2 * len(self.names)):
            return None
        return best

    def _names_in(self, order: list[int]) -> list[str]:
        name_of = dict(zip(order, self.names, strict=True))
        names = [name_of.get(output, classes.UNNAMED) for output in range(max(order) + 1)]
        if len(names) < self.outputs:
            names.append(classes.AND_SO_ON)
        return names

    def _hint(self, applied: Sequence[int] = ()) -> str:
        better = self._better_order(applied)
        if better is None:
            return ""
        if max(better) < _LONGEST_HINT:
            names = classes.class_names_text(self._names_in(better))
            order = f"another order (--class-names {shlex.quote(names)}), which the Inspect page offers,"
        else:
            order = list_classes([f"{name} as output {i}" for name, i in zip(self.names, better, strict=True)])
        total = int(self._confusion.sum())
        rate = self._hits(better) / total
        return f"With {order} it would get {rate:.0%} of {total} examples right, from the training part if any."

    def _mismatch(self) -> UserError:
        if imagenet.may_have_imagenet_outputs(self.outputs, self.output_names):
            unclear = imagenet.unclear_names(self.names)
            if 0 < len(unclear) <= len(self.names) / 10:
                return UserError(
                    f"Its classes are ImageNet's, but for {list_classes(unclear)}, which could be none or several. "
                    "Call each by its WordNet id, such as n01440764, or leave it out."
                )
        if self.output_names is None:
            problem = f"The model has {self.outputs:,} outputs and no names for them, so the data's classes can't be"
            problem += " paired with them"
            theirs = f"numbered 0 to {self.outputs - 1}"
        else:
            found = classes.outputs_by_name(self.names, self.output_names)
            missing = [name for name, output in zip(self.names, found, strict=True) if output is None]
            problem = f"The model has no class called {list_classes(missing)}"
            if len(missing) == len(self.names):
                problem = "None of the data's class names is the model's"
            theirs = list_classes(self.output_names)
        return UserError(
            f"{problem}. The data has {len(self.names):,} classes: {list_classes(self.names)}. The model's outputs "
            f"are {theirs}. If this is its data, {_REMEDY}. {self._hint()}".strip()
        )

"""Labels that remember what their numbers stand for, so that a Python caller's model is matched to them by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from geoviz.data.classes import WHOLE_NUMBER, OrderedBy
from geoviz.data.dataset import Dataset, Split
from geoviz.data.files.class_labels import MAX_CLASSES

# Operations whose results are still the same labels. Any other gives an ordinary tensor.
_SELECTING = {"__getitem__", "to", "cpu", "cuda", "long", "clone", "detach", "contiguous", "split", "chunk", "cat"}


class Legend(NamedTuple):
    """The classes that the data has, and the label of each."""

    class_names: tuple[str, ...]
    ordered_by: OrderedBy
    labels: tuple[int, ...]  # ascending


class NamedLabels(Tensor):
    __module__ = "torch"  # Foolbox and others tell a tensor by its type's module.

    legend: Legend

    @classmethod
    def of(cls, labels: Tensor, legend: Legend) -> "NamedLabels":
        named = labels.as_subclass(cls)
        named.legend = legend
        return named

    def positions(self) -> Tensor:
        """In the legend's `class_names`."""
        labels = self.as_subclass(Tensor).long().contiguous()
        return torch.searchsorted(torch.tensor(self.legend.labels, device=labels.device), labels)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **(kwargs or {}))
            if getattr(function, "__name__", "") not in _SELECTING or not args:
                return result
            source = args[0][0] if isinstance(args[0], list | tuple) else args[0]
            if not isinstance(source, NamedLabels):  # They only served as an index.
                return result
            if isinstance(result, tuple):
                return tuple(cls.of(part, source.legend) for part in result)
            return cls.of(result, source.legend)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saved as an ordinary tensor, which `torch.load` takes without any setting."""
        return self.as_subclass(Tensor).__reduce_ex__(protocol)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.as_subclass(Tensor))

    def __format__(self, spec: str) -> str:
        return format(self.as_subclass(Tensor), spec)


def with_named_labels(data: Dataset) -> Dataset:
    """Numbered classes keep their numbers, so that their labels stay right when they become plain numbers."""
    if not data.labelled:
        return data
    names = data.class_names
    labels = tuple(range(len(names)))
    are_small_numbers = all(WHOLE_NUMBER.fullmatch(name) and 0 <= int(name) < MAX_CLASSES for name in names)
    if are_small_numbers and data.ordered_by != "list":
        labels = tuple(map(int, names))
        names = tuple(str(number) for number in range(labels[-1] + 1))
    legend = Legend(data.class_names, data.ordered_by, labels)

    def named(split: Split) -> Split:
        return split.relabelled(NamedLabels.of(torch.tensor(labels)[split.labels], legend))

    return replace(data, class_names=names, train=named(data.train), test=named(data.test))


def without_named_labels(data: Dataset) -> Dataset:
    """Undoes `with_named_labels`. Any other data is returned as it is."""
    if not data.labelled:
        return data
    train, test = data.train.labels, data.test.labels
    if not (isinstance(train, NamedLabels) and isinstance(test, NamedLabels)):
        return data
    return replace(
        data,
        class_names=test.legend.class_names,
        train=data.train.relabelled(train.positions()),
        test=data.test.relabelled(test.positions()),
    )

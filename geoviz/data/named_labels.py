"""Labels that remember what their numbers stand for, so that a Python caller's model is matched to them by name."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from geoviz.data.classes import OrderedBy

# Operations whose results are still the same labels. Any other gives an ordinary tensor.
_SELECTING = {"__getitem__", "to", "cpu", "cuda", "long", "clone", "detach", "contiguous", "split", "chunk", "cat"}


class NamedLabels(Tensor):
    __module__ = "torch"  # Foolbox and others tell a tensor by its type's module.

    class_names: tuple[str, ...]
    ordered_by: OrderedBy

    @classmethod
    def of(cls, labels: Tensor, class_names: tuple[str, ...], ordered_by: OrderedBy) -> "NamedLabels":
        named = labels.as_subclass(cls)
        named.class_names = class_names
        named.ordered_by = ordered_by
        return named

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
                return tuple(cls.of(part, source.class_names, source.ordered_by) for part in result)
            return cls.of(result, source.class_names, source.ordered_by)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Saved as an ordinary tensor, which `torch.load` takes without any setting."""
        return self.as_subclass(Tensor).__reduce_ex__(protocol)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.as_subclass(Tensor))

    def __format__(self, spec: str) -> str:
        return format(self.as_subclass(Tensor), spec)

"""Watching one forward pass operator by operator, for what its output alone can't show."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from geoviz.models.analysis.ranges import UNBOUNDED, UNDERSTOOD, Range, hull, range_after

_EXPORTS = {"tolist", "numpy", "__array__", "__dlpack__"}  # They hand values to Python without any operator.
# These are tagged as random even where they draw nothing, as in eval mode. A draw of theirs moves torch's generator.
_SOMETIMES_RANDOM = ("attention", "dropout", "rnn", "lstm", "gru", "rrelu")


@dataclass
class Trace:
    reads_values: bool = False  # Values computed from the input reached Python, where they may steer the pass.
    draws: bool = False  # A random operator of torch's ran.
    output_range: Range | None = None  # on any input; None if the output didn't come from the input through torch


class OperatorWatcher(TorchDispatchMode):
    """A dispatch mode that starts at once. Use it inside `uncompiled`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise torch imports its compiler, which takes seconds.


def uncompiled() -> AbstractContextManager[Any]:
    """A compiled model would hide its operators. None exists until torch's compiler is loaded, which takes seconds."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


def trace(forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Trace:
    with uncompiled(), torch.inference_mode(False), torch.no_grad():
        inputs = inputs.clone()
        operators = _Operators(inputs)
        with _Exports(operators), operators:
            output = forward(inputs)
    if operators.is_derived(output):
        operators.trace.output_range = operators.range_of(output)
    return operators.trace


def _memory(value: Any) -> int | None:
    """The same for a tensor and all its views."""
    return value.untyped_storage()._cdata if isinstance(value, Tensor) and value.layout == torch.strided else None


class _Operators(OperatorWatcher):
    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.trace = Trace()
        # What is derived from the input. Holding each tensor keeps its memory from being reused.
        self._derived = {_memory(inputs): (inputs, UNBOUNDED)}

    def is_derived(self, value: Any) -> bool:
        return _memory(value) in self._derived

    def range_of(self, value: Any) -> Any:
        """A tensor, a number or a list of them as a range; anything else as it is."""
        if self.is_derived(value):
            return self._derived[_memory(value)][1]
        if isinstance(value, Tensor):
            has_ends = _memory(value) and value.numel() and not (value.is_complex() or value.is_quantized)
            return Range(float(value.min()), float(value.max())) if has_ends else UNBOUNDED
        if isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
            return hull([self.range_of(each) for each in value])
        return Range(value, value) if isinstance(value, int | float) else value

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        name = operator.overloadpacket.__name__.removesuffix("_")
        given = tree_leaves((args, kwargs))
        if torch.Tag.nondeterministic_seeded in operator.tags and not any(part in name for part in _SOMETIMES_RANDOM):
            self.trace.draws = True
        result = operator(*args, **(kwargs or {}))
        if derived := [each for each in given if self.is_derived(each)]:
            self.trace.reads_values |= _reveals_values(operator, name, derived)
            if not (operator.is_view or name == "_unsafe_view"):
                self._remember(result, self._result_range(name, args, kwargs or {}, result))
        return result

    def _result_range(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Range:
        if name not in UNDERSTOOD or "alpha" in kwargs:
            return UNBOUNDED
        terms = args[0].numel() / max(1, result.numel()) if name == "sum" else 1
        return range_after(name, [self.range_of(each) for each in args], terms)

    def _remember(self, result: Any, values: Range) -> None:
        for tensor in filter(_memory, tree_leaves(result)):
            partly_overwritten = self.is_derived(tensor) and tensor.nbytes < tensor.untyped_storage().nbytes()
            whole = hull([values, self.range_of(tensor)]) if partly_overwritten else values
            self._derived[_memory(tensor)] = tensor, whole


def _reveals_values(operator: Any, name: str, derived: list[Tensor]) -> bool:
    """Whether Python learns of the values, directly or by the result's shape."""
    if name == "index":
        return any(tensor.dtype == torch.bool for tensor in derived)
    return torch.Tag.data_dependent_output in operator.tags or torch.Tag.dynamic_output_shape in operator.tags


class _Exports(TorchFunctionMode):
    def __init__(self, operators: _Operators) -> None:
        super().__init__()
        self.operators = operators

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "") in _EXPORTS and self.operators.is_derived(args[0]):
            self.operators.trace.reads_values = True
        return function(*args, **(kwargs or {}))

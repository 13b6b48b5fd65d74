"""Recording one forward pass as a graph.

A function mode sees hooks, modules and functions alike, starts in milliseconds and, unlike torch.fx's tracer, patches
nothing that other threads use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from geoviz.graph.known_ops import known_op
from geoviz.graph.ops import Call, ForEachRow, Placeholder
from geoviz.graph.program import Graph, Node

# Questions about a tensor whose answers don't depend on its values.
_METADATA = {"__get__", "__len__", "size", "dim", "ndimension", "numel", "is_floating_point", "is_contiguous"}
_SPLITS = {"unbind", "chunk", "split"}


@dataclass(frozen=True)
class RecordedPass:
    graph: Graph | None  # None if the pass isn't a fixed sequence of tensor operations
    widest_row: int  # the most values that one input ever takes up
    whole_row: int  # the values of all its layers, which a backward pass may need at once


def record(model: Callable[[Tensor], Tensor], example: Tensor) -> RecordedPass:
    """The model must be in eval mode. What is recorded must still be checked against it."""
    with torch.inference_mode(False), torch.no_grad():
        inputs = example.clone()
        recorder = _Recorder(inputs)
        with recorder:
            output = model(inputs)
        last = recorder.node_of(output)
    graph = None
    if last and recorder.faithful:
        graph = Graph(recorder.nodes[: recorder.nodes.index(last) + 1]).pruned()
    widest_row = max(1, recorder.largest // len(example))
    return RecordedPass(graph=graph, widest_row=widest_row, whole_row=max(1, recorder.total // len(example)))


class _Recorder(TorchFunctionMode):
    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.nodes: list[Node] = []
        self.faithful = True  # whether the nodes hold everything that the pass did
        self.largest = 0  # values in one tensor
        self.total = 0
        self._rows = len(example)
        # Holding each tensor keeps its id from being reused.
        self._known: dict[int, tuple[Tensor, int, Node]] = {}
        self._remember(example, Node(nn.Identity(), [], tuple(example.shape[1:])))

    def _remember(self, tensor: Tensor, node: Node) -> None:
        self.nodes.append(node)
        self._known[id(tensor)] = tensor, tensor._version, node
        self.largest = max(self.largest, tensor.numel())
        self.total += tensor.numel() if tensor._base is None else 0

    def node_of(self, tensor: Tensor) -> Node | None:
        if id(tensor) not in self._known:
            return None
        _, version, node = self._known[id(tensor)]
        # A change made through a view of this tensor is not in the graph.
        self.faithful &= version == tensor._version
        return node

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        variables: list[Tensor] = []
        sources: list[Node] = []

        def placeholder_or_constant(value: Tensor) -> Placeholder | Tensor:
            if (node := self.node_of(value)) is None:
                return value.detach()
            variables.append(value)
            sources.append(node)
            return Placeholder(len(sources) - 1)

        recorded_args, recorded_kwargs = tree_map_only(Tensor, placeholder_or_constant, (args, kwargs or {}))
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "")
        if not variables or (name in _METADATA and not isinstance(result, Tensor)):
            return result
        # What is done through `.data` leaves no trace on the tensor's version.
        self.faithful &= getattr(getattr(function, "__self__", None), "__name__", "") != "data"
        self.faithful &= not _takes_some_rows(name, args, result, self._rows)
        if name in _SPLITS:
            parts = Node(Call(function, recorded_args, recorded_kwargs), sources, ())
            self.nodes.append(parts)
            for index, part in enumerate(result):
                self._remember(part, Node(itemgetter(index), [parts], tuple(part.shape[1:])))
            return result
        if not isinstance(result, Tensor):
            self.faithful = False  # Values escaped to Python, where they may steer the pass.
            return result
        if "dropout" in name and result is variables[0] and not recorded_kwargs.get("training", False):
            return result
        # The graph never changes a tensor in place: the changed tensor just stands for a new node from here on.
        if name.endswith("_") and not name.endswith("__"):
            name = name[:-1]
            function = getattr(Tensor, name, function)
            self.faithful &= result is variables[0] and hasattr(Tensor, name)
        self.faithful &= "out" not in recorded_kwargs and not (name.startswith("__i") and result is variables[0])
        if "inplace" in recorded_kwargs:
            recorded_kwargs["inplace"] = False
        if name in ("cat", "concat"):
            recorded_args = tree_map_only(Tensor, _for_any_batch, recorded_args)
        op = known_op(name, recorded_args, recorded_kwargs, variables[0], result)
        self._remember(
            result, Node(op or Call(function, recorded_args, recorded_kwargs), sources, tuple(result.shape[1:]))
        )
        return result


def _takes_some_rows(name: str, args: tuple[Any, ...], result: Any, rows: int) -> bool:
    """A model that goes through its batch in parts would, as recorded, lose the further parts of a larger one."""
    if name in _SPLITS:
        is_along_rows = all(part.shape[:1] != args[0].shape[:1] for part in result) and len(args[0]) % rows == 0
        return is_along_rows or len(result) == 1
    if name != "__getitem__" or args[0].shape[:1] != (rows,):
        return False
    first = args[1][0] if isinstance(args[1], tuple) and args[1] else args[1]
    return isinstance(first, slice) and first.stop is not None


def _for_any_batch(constant: Tensor) -> Tensor | ForEachRow:
    is_repeated = len(constant) > 1 and constant.stride(0) == 0
    return ForEachRow(constant[0]) if is_repeated else constant

"""A graph of operations, and running it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(eq=False)
class Node:
    op: Callable[..., Tensor]
    inputs: list["Node"]
    shape: tuple[int, ...]  # of one row of its result


@dataclass(frozen=True)
class Graph:
    """Nodes in an order that can be run, from the input, which is first, to the output."""

    nodes: list[Node]

    def uses(self) -> Counter[Node]:
        return Counter(source for node in self.nodes[1:] for source in node.inputs)

    def pruned(self) -> "Graph":
        """Without the nodes that the output doesn't need."""
        needed = {self.nodes[0], self.nodes[-1]}
        for node in reversed(self.nodes[1:]):
            if node in needed:
                needed.update(node.inputs)
        return Graph([node for node in self.nodes if node in needed])

    def cut(self, position: int) -> "tuple[Graph, Graph]":
        """Up to that node, and on from it. Nothing after it may read an earlier one."""
        return Graph(self.nodes[: position + 1]), Graph(self.nodes[position:])


class Program:
    """Runs a graph, dropping each result after its last use."""

    def __init__(self, graph: Graph) -> None:
        place = {node: index for index, node in enumerate(graph.nodes)}
        last_use = {place[source]: place[node] for node in graph.nodes[1:] for source in node.inputs}
        self.steps = []
        for index, node in enumerate(graph.nodes[1:], start=1):
            sources = [place[source] for source in node.inputs]
            self.steps.append((node.op, sources, [source for source in sources if last_use[source] == index]))

    def __call__(self, x: Tensor) -> Tensor:
        values: list[Tensor | None] = [x]
        for op, sources, spent in self.steps:
            x = op(*[values[source] for source in sources])
            values.append(x)
            for source in spent:
                values[source] = None
        return x

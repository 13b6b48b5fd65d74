"""A transformer's head reads only its first token, so the layers after the last attention need no other."""

from collections import defaultdict

from torch import Tensor
from torch.nn import functional as F

from geoviz.graph.ops import Add, Call, Dense, Relu
from geoviz.graph.program import Graph, Node

_ALL = slice(None)


def with_class_token_only(graph: Graph) -> Graph:
    """Changes the graph's nodes in place."""
    readers: dict[Node, list[Node]] = defaultdict(list)
    narrowed: set[Node] = set()
    for node in reversed(graph.nodes[1:]):
        needs_one_token = readers[node] and all(each in narrowed or _takes_first_token(each) for each in readers[node])
        if needs_one_token and _treats_tokens_apart(node):
            narrowed.add(node)
        for source in node.inputs:
            readers[source].append(node)
    nodes = []
    for node in graph.nodes:
        if node in narrowed:
            for place, source in enumerate(node.inputs):
                if source not in narrowed:
                    node.inputs[place] = Node(_first_token, [source], (1, source.shape[1]))
                    nodes.append(node.inputs[place])
            node.shape = (1, node.shape[1])
        nodes.append(node)
    return Graph(nodes)


def _first_token(tokens: Tensor) -> Tensor:
    return tokens[:, :1]


def _takes_first_token(node: Node) -> bool:
    if not (isinstance(node.op, Call) and node.op.function is Tensor.__getitem__):
        return False
    index = node.op.args[1]
    is_basic = isinstance(index, tuple) and all(type(each) in (slice, int) for each in index)
    return is_basic and index in ((_ALL, 0), (_ALL, 0, _ALL))


def _treats_tokens_apart(node: Node) -> bool:
    if len(node.shape) != 2 or any(len(each.shape) != 2 or each.shape[0] != node.shape[0] for each in node.inputs):
        return False
    op = node.op
    if isinstance(op, Call) and len(node.inputs) == 1:
        return op.function is F.gelu or (op.function is F.layer_norm and len(op.args[1]) == 1)
    return isinstance(op, Dense | Add | Relu)

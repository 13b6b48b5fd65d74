"""Rewrites that leave a graph's function as it is, up to float32 rounding."""

from dataclasses import replace

import torch
from torch.nn import functional as F

from geoviz.graph.class_token import with_class_token_only
from geoviz.graph.ops import Add, Call, Conv, Dense, Relu, Reshape, Scale, TilePool
from geoviz.graph.program import Graph, Node

_FRESH = (Conv, Dense, Scale, Add, TilePool)  # Their results share memory with nothing, so may be overwritten.
_AFFINE_CALLS = {F.avg_pool2d, F.adaptive_avg_pool2d, F.pad, F.interpolate}


def simplified(graph: Graph) -> Graph:
    """Rewrites the graph's nodes in place."""
    graph = with_class_token_only(graph)
    for rewrite in (_fold_scale, _pool_before_relu, _lay_out_channels_last, _reuse_memory):
        uses = graph.uses()
        for node in graph.nodes[1:]:
            rewrite(node, node.inputs[0] if uses[node.inputs[0]] == 1 else None)
        graph = graph.pruned()
    return graph


def affine_depth(graph: Graph) -> int:
    """How many of the first operations form one chain that is affine in the input."""
    uses = graph.uses()
    depth = 0
    for before, node in zip(graph.nodes, graph.nodes[1:], strict=False):
        affine = isinstance(node.op, Conv | Dense | Scale | Reshape) or (
            isinstance(node.op, Call) and node.op.function in _AFFINE_CALLS
        )
        if not (affine and node.inputs == [before] and uses[before] == 1):
            break
        depth += 1
    return depth


# In each rewrite, `before` is the node's first input if nothing else reads that.


def _fold_scale(node: Node, before: Node | None) -> None:
    if not (before and isinstance(node.op, Scale)):
        return
    factor = node.op.factor
    offset = node.op.offset
    op = before.op
    if isinstance(op, Scale):
        node.op = Scale(op.factor * factor, op.offset * factor + offset)
        node.inputs = before.inputs
    elif isinstance(op, Conv) or (isinstance(op, Dense) and len(before.shape) == 1):
        weight = op.weight * factor.view(-1, *[1] * (op.weight.dim() - 1))
        bias = offset if op.bias is None else op.bias * factor + offset
        node.op = replace(op, weight=weight, bias=bias)
        node.inputs = before.inputs


def _pool_before_relu(node: Node, before: Node | None) -> None:
    is_max_pool = isinstance(node.op, TilePool) or (isinstance(node.op, Call) and node.op.function is F.max_pool2d)
    if before and is_max_pool and isinstance(before.op, Relu):
        before.op, node.op = node.op, before.op
        before.shape = node.shape


def _lay_out_channels_last(node: Node, before: Node | None) -> None:
    if isinstance(node.op, Conv):
        weight = torch.empty_like(node.op.weight, memory_format=torch.channels_last).copy_(node.op.weight)
        node.op = replace(node.op, weight=weight)
    elif before and isinstance(node.op, Dense) and isinstance(before.op, Reshape):
        shape = before.inputs[0].shape
        if len(shape) == 3 and len(before.shape) == 1 and not isinstance(before.inputs[0].op, torch.nn.Identity):
            before.op = replace(before.op, channels_last=True)
            node.op = replace(node.op, weight=node.op.weight.unflatten(1, shape).permute(0, 2, 3, 1).flatten(1))


def _reuse_memory(node: Node, before: Node | None) -> None:
    if before and isinstance(node.op, Relu | Add) and isinstance(before.op, _FRESH) and before.shape == node.shape:
        node.op = replace(node.op, in_place=True)

"""Handing a graph's layers to faster kernels. Ours takes half a second to load, and longer to compile."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

import torch

from geoviz.graph.known_ops import Op
from geoviz.graph.ops import Conv, Dense, FoldedConv, WideDense
from geoviz.graph.program import Graph, Node

if TYPE_CHECKING:
    from geoviz.graph.winograd import WinogradConv

_FEWEST_CHANNELS = 16
_SMALLEST_SIDE = 4
_MOST_CHANNEL_PAIRS = 512 * 512  # The transformed weights take four times the memory.
_WIDE_DENSE = range(40_000, 10_000_000)  # weights: enough to repay converting the rows, and few enough to copy
_BACKENDS = {"WinogradConv": "winograd", "WideDense": "onednn"}

Choice = Callable[[Node, Op, Op], Op]  # of a layer's kernel, from the one that is usually faster and its rival


@cache
def load_kernel() -> "type[WinogradConv] | None":
    """None where it can't be had, for whatever reason: torch's own convolutions then do the work."""
    with suppress(Exception):
        from geoviz.graph.winograd import WinogradConv

        return WinogradConv
    return None


def kernel_is_loaded() -> bool:
    return load_kernel.cache_info().currsize > 0


def _the_usual(node: Node, usual: Op, rival: Op) -> Op:
    return usual


def use_winograd(graph: Graph, choose: Choice = _the_usual) -> None:
    """Replaces, in place, the convolutions that our kernel runs faster than torch's."""
    for node in graph.nodes[1:]:
        conv = node.op
        if not isinstance(conv, Conv):
            continue
        padding = _padding_if_suitable(conv, node)
        if padding is None:
            continue
        if winograd_conv := load_kernel():
            node.op = choose(node, winograd_conv(conv.weight, conv.bias, padding), conv)


def efficient_rows(graph: Graph) -> int:
    """The smallest batch at which the kernel makes full use of every layer's weights."""
    layers = [node for node in graph.nodes if hasattr(node.op, "rows_for_a_group")]
    return max((cast("WinogradConv", node.op).rows_for_a_group(*node.shape[1:]) for node in layers), default=1)


def fold_strided_stem(graph: Graph) -> None:
    """For a graph whose gradient in its input is wanted."""
    for node in graph.nodes[1:]:
        conv = node.op
        if not (isinstance(conv, Conv) and conv.weight.is_cpu):
            continue
        *settings, groups = conv.geometry
        _, channels, height, width = conv.weight.shape
        if groups > 1 or channels > 3 or height != width or isinstance(settings[1], str):
            continue
        strides, paddings, dilations = (set(torch.tensor(each).flatten().tolist()) for each in settings)
        if len(strides) == len(paddings) == 1 and strides != {1} and dilations == {1}:
            node.op = FoldedConv(conv, strides.pop(), paddings.pop())


def use_wide_dense(graph: Graph, choose: Choice = _the_usual) -> None:
    is_usually_faster = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if not torch.backends.mkldnn.is_available():
        return
    for node in graph.nodes[1:]:
        dense = node.op
        if isinstance(dense, Dense) and dense.weight.is_cpu and dense.weight.numel() in _WIDE_DENSE:
            wide = WideDense(dense)
            node.op = choose(node, wide, dense) if is_usually_faster else choose(node, dense, wide)


def use_bfloat16(graph: Graph) -> None:
    """For a graph that runs under autocast, which would round the weights anew on each pass."""
    for node in graph.nodes[1:]:
        op = node.op
        if isinstance(op, Conv | Dense):
            node.op = replace(op, weight=op.weight.bfloat16(), bias=None if op.bias is None else op.bias.bfloat16())


def backend_name(graph: Graph) -> str:
    """The kernels that run its layers."""
    kinds = {type(node.op).__name__ for node in graph.nodes}
    return "+".join(["torch", *(name for kind, name in _BACKENDS.items() if kind in kinds)])


def _padding_if_suitable(conv: Conv, node: Node) -> int | None:
    """The convolution's padding, or None if our kernel can't run it or would be no faster."""
    outputs, inputs, *sides = conv.weight.shape
    stride, _, dilation, groups = conv.geometry
    plain = groups == 1 and all((torch.tensor(each) == 1).all() for each in (stride, dilation))
    if not (plain and sides in ([3, 3], [5, 5]) and conv.weight.is_cpu and conv.weight.dtype == torch.float32):
        return None
    added = {
        after - before + sides[0] - 1 for before, after in zip(node.inputs[0].shape[1:], node.shape[1:], strict=True)
    }
    wide = min(inputs, outputs) >= _FEWEST_CHANNELS and inputs * outputs <= _MOST_CHANNEL_PAIRS
    return added.pop() // 2 if wide and len(added) == 1 and min(node.shape[1:]) >= _SMALLEST_SIDE else None

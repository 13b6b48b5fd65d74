"""A large model's answers to many inputs, from its rewritten copy where it has one."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.graph.checking import agrees, close_calls, rounding_limit
from geoviz.graph.compiling import efficient_rows, use_wide_dense, use_winograd
from geoviz.graph.program import Graph, Program
from geoviz.graph.recording import record
from geoviz.graph.rewriting import simplified
from geoviz.graph.threads import batch_threads, on_batch_threads
from geoviz.models.calling import evaluating, logits_of, top_class
from geoviz.models.classifier import Classifier

_FEWEST_ROWS = 3  # in a batch of one thread


def answering(model: Classifier, examples: Tensor) -> Callable[[Tensor], Tensor]:
    """From inputs to the model's top classes. The model itself decides near-ties."""
    graph = _rewritten(model, examples) if model.spec.is_large and examples.is_cpu else None
    if graph is None:
        return lambda inputs: top_class(logits_of(model, inputs))
    return partial(_answers, model, Program(graph), max(_FEWEST_ROWS, efficient_rows(graph)))


def _rewritten(model: nn.Module, examples: Tensor) -> Graph | None:
    with evaluating(model):
        graph = record(model, examples[[0, -1]]).graph
    if graph is None:
        return None
    graph = simplified(graph)
    use_winograd(graph)
    use_wide_dense(graph)
    others = examples[[0, len(examples) // 2, -1]].flip(-1)  # in a batch of another size
    return graph if agrees(partial(Program(graph), others), logits_of(model, others)) else None


def _answers(model: nn.Module, program: Program, rows: int, inputs: Tensor) -> Tensor:
    _, threads = batch_threads()
    count = min(len(inputs), math.ceil(len(inputs) / rows / threads) * threads)
    logits = torch.cat(on_batch_threads(partial(program, batch) for batch in inputs.tensor_split(count)))
    is_close = close_calls(logits, 4 * rounding_limit(logits))
    if is_close.any():
        logits[is_close] = logits_of(model, inputs[is_close])
    return top_class(logits)

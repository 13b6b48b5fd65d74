"""A model's logits on many inputs, from its rewritten copy where it has one."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from geoviz.graph.checking import agrees, close_call_margin, close_calls
from geoviz.graph.compiling import efficient_rows, use_wide_dense, use_winograd
from geoviz.graph.program import Program
from geoviz.graph.recording import record
from geoviz.graph.rewriting import simplified
from geoviz.graph.threads import CACHED_VALUES, batch_threads, on_batch_threads
from geoviz.models.calling import evaluating, logits_of
from geoviz.models.classifier import Classifier

_VALUES_WORTH_COMPILING = 100_000  # For a narrower network, loading the kernel would take longer than it saves.


def fast_logits(model: Classifier, examples: Tensor) -> Callable[[Tensor], Tensor]:
    """`examples` are a few inputs on its device. The model itself decides near-ties, so the answers are its own."""
    plain = partial(logits_of, model)
    if not examples.is_cpu:
        return plain
    with evaluating(model):
        recording = record(model, examples[[0, -1]])
    if recording.graph is None:
        return plain
    graph = simplified(recording.graph)
    if recording.widest_row > _VALUES_WORTH_COMPILING:
        use_winograd(graph)
        use_wide_dense(graph)
    program = Program(graph)
    others = examples[[0, len(examples) // 2, -1]].flip(-1)  # in a batch of another size
    if not agrees(partial(program, others), plain(others)):
        return plain
    rows = max(CACHED_VALUES // recording.widest_row, efficient_rows(graph))
    return partial(_logits, program, rows, plain)


def _logits(program: Program, rows: int, plain: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    _, threads = batch_threads()
    count = min(len(inputs), math.ceil(len(inputs) / rows / threads) * threads)
    logits = torch.cat(on_batch_threads(partial(program, batch) for batch in inputs.tensor_split(count)))
    is_close = close_calls(logits, close_call_margin(logits))
    if is_close.any():
        logits[is_close] = plain(inputs[is_close])
    return logits

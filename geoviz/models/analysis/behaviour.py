"""Whether a model is a fixed function of each input: found from what its passes do, not from whether two differ."""

import inspect
import random
from collections import deque
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from geoviz.models.adapter import Adapter
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.analysis.reachable import SCALARS, is_users_own, members, names_in, reachable
from geoviz.models.analysis.tracing import trace

# Code that makes a generator for each pass, or asks the system, leaves no state to watch.
_FRESH_RANDOMNESS = {"default_rng", "RandomState", "Random", "SystemRandom", "urandom", "secrets", "uuid4"}


@dataclass(frozen=True)
class Behaviour:
    draws: bool  # It drew random numbers, whether or not they changed its output.
    may_draw_unseen: bool  # Its code names a source of randomness that can't be seeded.
    reads_values: bool  # Python sees values computed from the batch, so other inputs may take another path.
    keeps_state: bool  # Passes on one input kept changing something that it can reach.
    repeats: bool  # With every generator seeded alike, it gave the same output.

    @property
    def is_noisy(self) -> bool:
        return self.draws or not self.repeats

    @property
    def is_seedable(self) -> bool:
        return self.repeats and not self.may_draw_unseen

    @property
    def irregularity(self) -> str:
        """Why it may not be a fixed function, as words to follow "The model"; empty if it is one."""
        if self.is_noisy or self.may_draw_unseen:
            return "draws random numbers"
        if self.keeps_state:
            return "changes its own state at each call"
        return "reads its tensors' values in Python, where it may branch on them" if self.reads_values else ""


def examine(model: Adapter, sources: RandomSources, inputs: Tensor) -> Behaviour:
    """The model is in eval mode, and the call is inside `sources.borrowed()`."""
    seed = sources.streams(0)

    def seeded_pass(batch: Tensor) -> tuple[Tensor, bool]:
        """The output, and whether any generator moved."""
        seed(0)
        before = sources.states()
        with torch.no_grad():
            return model(batch.clone()), sources.states() != before

    traced = trace(model, inputs)  # This pass also fills any cache.
    objects = reachable(model.model)
    first_state = _state(objects)
    first, drew_first = seeded_pass(inputs)
    second, drew_second = seeded_pass(inputs)
    keeps_state = _state(objects) != first_state or any(map(_is_iterator, objects))
    seeded_pass(inputs.roll(1, 0) / 2)
    stores_input = _state(objects) != first_state
    after_another, _ = seeded_pass(inputs)
    repeats = same_logits(second, first, 1e-5) and same_logits(after_another, first, 1e-5)
    return Behaviour(
        # A model that doesn't branch draws in every pass. A single change is the work of another thread.
        draws=traced.draws or (drew_first and drew_second),
        may_draw_unseen=any(map(_is_fresh_randomness, objects)),
        reads_values=traced.reads_values,
        # Storing an activation is harmless, unless the next output depends on it.
        keeps_state=keeps_state or (stores_input and not repeats),
        repeats=repeats,
    )


def same_logits(some: Tensor, others: Tensor, tolerance: float) -> bool:
    """Up to this share of the largest of them."""
    largest = float(others.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(some, others, rtol=0, atol=tolerance * largest + 1e-12, equal_nan=True)


def _state(objects: list[Any]) -> list[str]:
    return [_summary(each) for holder in objects for each in members(holder)]


def _summary(value: Any) -> str:
    """By value, so that a stored activation or a recomputed weight is no change."""
    if isinstance(value, torch.nn.Parameter):
        return ""
    if isinstance(value, Tensor):
        has_sum = value.layout == torch.strided and not (value.is_meta or value.is_quantized)
        return repr(value.sum().item()) if has_sum else ""
    if isinstance(value, np.ndarray):
        return repr(value.sum()) if np.issubdtype(value.dtype, np.number) else ""
    if isinstance(value, list | dict | set | deque):
        return str(len(value))
    return repr(value) if isinstance(value, SCALARS) else ""


def _is_iterator(value: Any) -> bool:
    """Such as `itertools.cycle`, whose position can't be read."""
    return hasattr(type(value), "__next__") and type(value).__module__ in ("builtins", "itertools")


def _is_fresh_randomness(value: Any) -> bool:
    if isinstance(value, FunctionType) and is_users_own(value):
        return not _FRESH_RANDOMNESS.isdisjoint(names_in(value.__code__))
    if inspect.isroutine(value):  # The source itself, held under another name.
        return not _FRESH_RANDOMNESS.isdisjoint([getattr(value, name, None) for name in ("__name__", "__module__")])
    return isinstance(value, random.SystemRandom)

"""The random generators that a model may draw from: seeding them, watching them and putting them back."""

import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from geoviz.devices import mixed_seed, seeded_globally
from geoviz.models.analysis.reachable import members, reachable
from geoviz.models.calling import device_of


@dataclass(frozen=True)
class _Source:
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]


class RandomSources:
    """torch's, Python's and NumPy's global generators, and those that the model holds."""

    def __init__(self, model: nn.Module) -> None:
        self._device = device = device_of(model)
        # Python and NumPy have their global generators behind their functions.
        shared: list[Any] = [torch.default_generator, *members(random.random), *members(np.random.random)]
        if device.type == "cuda":
            shared.append(torch.cuda.default_generators[device.index or 0])
        own = [each for each in reachable(model) if not any(each is generator for generator in shared)]
        self._sources = [source for each in (*shared, *own) if (source := _source_of(each))]
        if device.type == "mps":
            self._sources.append(_Source(torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Afterwards every generator is as it was. Threads take turns; enter this before `arithmetic`."""
        with seeded_globally(0, device=self._device):
            states = [source.get_state() for source in self._sources]
            try:
                yield
            finally:
                for source, state in zip(self._sources, states, strict=True):
                    source.set_state(state)

    def streams(self, *parts: int) -> Callable[[int], None]:
        """A function that seeds every generator for a numbered draw. No two generators get the same stream."""
        firsts = [mixed_seed(*parts, place, 1) for place in range(len(self._sources))]

        def seed(number: int) -> None:
            # Counted, not hashed: the generators keep 32 bits of a seed, so hashes could repeat a draw.
            for source, first in zip(self._sources, firsts, strict=True):
                source.seed((first + number) % 2**32)

        return seed

    def states(self) -> list[bytes]:
        """They differ from earlier ones if anything was drawn in between."""
        states = (source.get_state() for source in self._sources)
        return [each.numpy().tobytes() if isinstance(each, torch.Tensor) else pickle.dumps(each) for each in states]


def _source_of(value: Any) -> _Source | None:
    if isinstance(value, torch.Generator):
        return _Source(value.get_state, value.set_state, value.manual_seed)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return _Source(value.getstate, value.setstate, value.seed)
    if isinstance(value, np.random.RandomState):
        return _Source(partial(value.get_state, legacy=False), value.set_state, value.seed)
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        set_state = partial(setattr, bits, "state")
        return _Source(lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state))
    return None

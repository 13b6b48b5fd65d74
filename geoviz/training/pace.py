"""Which examples each step of an epoch takes, and how far the run has come by then."""

import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from geoviz.training.config import TrainConfig
from geoviz.training.records import History

_LOSS_POINTS = 200  # on the curve of a whole run


class Step(NamedTuple):
    rows: Tensor
    number: int  # within the run
    done: float  # the share of the run, for the schedules
    of_epoch: float  # the share of its epoch
    ends_window: bool  # whether the losses since the last such step make a point on the curve


def steps_of_epoch(config: TrainConfig, history: History, examples: int, generator: torch.Generator) -> Iterator[Step]:
    batches = math.ceil(examples / config.batch_size)

    def one_pass() -> tuple[Tensor, ...]:
        return torch.randperm(examples, generator=generator, device=generator.device).tensor_split(batches)

    if config.minutes:
        passes = itertools.chain.from_iterable(one_pass() for _ in itertools.count())
        return _for_a_time(passes, 60 * config.minutes, config.epochs, history)
    return _for_a_pass(one_pass(), config.epochs, len(history.epochs))


def _for_a_pass(batches: tuple[Tensor, ...], epochs: int, epoch: int) -> Iterator[Step]:
    count = len(batches)
    window = max(1, count * min(epochs, _LOSS_POINTS) // _LOSS_POINTS)
    for index, rows in enumerate(batches):
        number = epoch * count + index
        yield Step(rows, number, (number + 0.5) / (count * epochs), (index + 1) / count, (index + 1) % window == 0)


def _for_a_time(batches: Iterator[Tensor], budget: float, epochs: int, history: History) -> Iterator[Step]:
    """The epoch gets an equal share of the time that is left."""
    allowed = (budget - history.seconds) / (epochs - len(history.epochs))
    started = time.monotonic()
    point = 0
    for number, rows in enumerate(batches, sum(epoch.steps for epoch in history.epochs)):
        elapsed = time.monotonic() - started
        if elapsed >= allowed and point:
            return
        done = (history.seconds + elapsed) / budget
        previous_point, point = point, 1 + int(done * _LOSS_POINTS)
        yield Step(rows, number, done, min(1, elapsed / allowed), point > previous_point)

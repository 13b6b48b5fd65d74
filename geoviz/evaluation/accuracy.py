"""Accuracy and its sampling interval."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from geoviz.data.dataset import Split
from geoviz.models.calling import batch_size_for, device_of, logits_of, top_class

_Z_95 = 1.959963984540054


def share(flags: Tensor) -> float:
    return int(flags.sum()) / len(flags)


def accuracy(model: nn.Module, split: Split) -> float:
    answers = [top_class(logits_of(model, batch)) for batch in split.batches()]
    return share(torch.cat(answers) == split.labels)


def with_own_answers(model: nn.Module, split: Split) -> Split:
    """The split with the model's answers as its labels. An output of NaN gets class 0, which it then fails to keep."""
    device = device_of(model)
    batches = split.stored.split(batch_size_for(split.stored))
    answers = torch.cat([top_class(logits_of(model, batch.to(device))) for batch in batches])
    return replace(split, labels=answers.clamp(min=0).to(split.labels.device))


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """The 95% interval for a share that was measured on `count` examples."""
    pull = _Z_95**2 / count
    centre = rate + pull / 2
    half = math.sqrt(rate * (1 - rate) * pull + pull**2 / 4)
    return max(0.0, min(rate, (centre - half) / (1 + pull))), min(1.0, max(rate, (centre + half) / (1 + pull)))

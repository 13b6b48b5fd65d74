"""Accuracy and its sampling interval."""

import math

import torch
from torch import Tensor, nn

from geoviz.data.dataset import Split
from geoviz.models.calling import device_of, logits_of, top_class

_Z_95 = 1.959963984540054


def share(flags: Tensor) -> float:
    return int(flags.sum()) / len(flags)


def accuracy(model: nn.Module, split: Split) -> float:
    answers = [top_class(logits_of(model, batch)) for batch in split.batches()]
    return share(torch.cat(answers) == split.labels)


def own_answers(model: nn.Module, inputs: Tensor) -> Tensor:
    """As labels. An output of NaN gets class 0, which it then fails to keep."""
    return top_class(logits_of(model, inputs.to(device_of(model)))).clamp(min=0)


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """The 95% interval for a share that was measured on `count` examples."""
    pull = _Z_95**2 / count
    centre = rate + pull / 2
    half = math.sqrt(rate * (1 - rate) * pull + pull**2 / 4)
    return max(0.0, min(rate, (centre - half) / (1 + pull))), min(1.0, max(rate, (centre + half) / (1 + pull)))

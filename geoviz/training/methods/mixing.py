"""What the add-ons that mix two examples share."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from geoviz.evaluation.attacks.threat import per_row
from geoviz.settings import Settings
from geoviz.training.methods.method import Batch, Method
from geoviz.training.methods.options import MixOptions


def mixed(batch: Batch, blend: Callable[[Tensor], Tensor], partners: Tensor, own_share: Tensor) -> Batch:
    """The inputs go through `blend`, and each label keeps `own_share` and takes the rest from its partner."""
    targets = batch.probabilities[partners].lerp(batch.probabilities, own_share[:, None])
    neighbours = None if batch.neighbours is None else blend(batch.neighbours)
    return replace(batch, inputs=blend(batch.inputs), targets=targets, neighbours=neighbours, mixed=True)


def interpolated(batch: Batch, partners: Tensor, own_share: Tensor) -> Batch:
    return mixed(batch, lambda x: x[partners].lerp(x, per_row(own_share, x)), partners, own_share)


class Mixer(Method):
    Options: ClassVar[type[Settings]] = MixOptions

    def shares(self, count: int = 1) -> Tensor:
        alpha = self.options.mix_alpha
        device = self.context.generator.device
        drawn = np.random.default_rng(self.drawn_seed()).beta(alpha, alpha, count)
        return torch.tensor(drawn, dtype=torch.float32, device=device)

    def partners(self, batch: Batch) -> Tensor:
        return torch.randperm(len(batch.inputs), generator=self.context.generator, device=batch.inputs.device)

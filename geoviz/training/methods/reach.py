from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from geoviz.evaluation.attacks.losses import log_odds
from geoviz.evaluation.attacks.threat import Threat
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch


class ReachOptions(noisy.NoiseOptions):
    copies: ClassVar[int] = 2
    reach: float = Field(2.25, ge=0, le=10, title="Reach, in σ", description="The radius that training aims at.")
    robust_weight: float = noisy.weight_field(4.0)
    leniency: float = Field(
        0.7, gt=0, le=1, title="Leniency, q", description="Near 0 the term is cross-entropy; at 1 it is the error rate."
    )


class Reach(noisy.NoisyBase):
    """Ours: trains for one certified radius, and gives up on the inputs that can't reach it."""

    # A noisy copy pushed ρ towards a flat boundary at distance R crosses it with probability Φ((ρ - R) / σ). So a
    # bounded loss on that copy counts, softly, the inputs whose radius is under ρ.

    Options = ReachOptions

    @staticmethod
    def cost(options: ReachOptions) -> float:
        return 2.9

    def loss(self, batch: Batch) -> Tensor:
        options, model = self.options, self.context.model
        noise = self.noise(batch, 1).requires_grad_()
        log_p = self.log_p(batch.inputs, noise)[0]
        (uphill,) = torch.autograd.grad(log_odds(log_p, batch.labels).sum(), noise, retain_graph=True)
        push = options.reach * options.sigma * noisy.ramp(batch) * Threat("l2", 1, model.spec).direction(uphill[0])
        start = batch.inputs if batch.neighbours is None else batch.neighbours
        pushed = noisy.cross_entropy(self.log_p(start, noise.detach() + push)[0], batch)
        bounded = -torch.expm1(-options.leniency * pushed) / options.leniency
        return (noisy.cross_entropy(log_p, batch) + options.robust_weight * bounded).mean()

"""What the objectives for randomized smoothing share."""

import math
from typing import Any

import torch
from torch import Tensor

from geoviz.evaluation.attacks.pgd import ascend
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models.calling import evaluating
from geoviz.training.methods.method import Base, Batch

_RAMP = 1 / 9  # The authors warm up over 10 of their 90 epochs.


def ramp(batch: Batch) -> float:
    return min(1.0, batch.done / _RAMP)


def cross_entropy(log_p: Tensor, batch: Batch) -> Tensor:
    """Of (..., inputs, classes) log-probabilities; one value for each row."""
    return -(batch.probabilities * log_p).sum(dim=-1)


def divergence(p: Tensor, log_q: Tensor) -> Tensor:
    """KL(p ‖ q) along the last axis, with a finite gradient where p is 0."""
    return (p * (p.clamp(min=1e-30).log() - log_q)).sum(dim=-1)


def log_mean(log_p: Tensor) -> Tensor:
    """The logarithm of the copies' mean prediction."""
    return log_p.logsumexp(dim=0) - math.log(len(log_p))


class NoisyBase(Base):
    @staticmethod
    def cost(options: Any) -> float:
        return float(options.copies * (1.1 + 0.8 * getattr(options, "steps", 0)))

    def noise(self, batch: Batch, copies: int | None = None, antithetic: bool = False) -> Tensor:
        """What is added to the inputs to make each copy; shape (copies, inputs, ...)."""
        shape = (copies or self.options.copies, *batch.inputs.shape)
        noise = torch.randn(shape, generator=self.context.generator, device=batch.inputs.device)
        noise *= self.options.sigma
        if antithetic:
            pairs = len(noise) // 2
            noise[pairs : 2 * pairs] = -noise[:pairs]
        # In one batch with the others, so that batch norm's statistics suit both.
        noise[0, : round(self.options.clean_share * len(batch.inputs))] = 0
        if batch.neighbours is not None and len(noise) > 1:
            noise[-1] += batch.neighbours - batch.inputs
        return noise

    def log_p(self, inputs: Tensor, noise: Tensor) -> Tensor:
        """Shape (copies, inputs, classes)."""
        logits = self.context.model((inputs + noise).flatten(0, 1))
        return logits.float().log_softmax(dim=1).unflatten(0, noise.shape[:2])

    def smoothed_attack(self, batch: Batch, noise: Tensor, eps: float, steps: int, travel: float) -> Tensor:
        """PGD on the loss of the copies' mean prediction, with the noise fixed. The steps add up to `travel` · ε."""
        model = self.context.model
        x = batch.inputs
        with evaluating(model):
            return ascend(
                lambda moved: log_mean(self.log_p(moved, noise)),
                lambda log_p: cross_entropy(log_p, batch),
                origins=x,
                start=x,
                threat=Threat("l2", eps, model.spec),
                steps=steps,
                travel=travel,
            )

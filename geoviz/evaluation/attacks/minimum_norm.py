"""The smallest change that breaks an input, after the fast minimum-norm attack of Pintor et al. (2021)."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import clearly_wrong, input_gradient, margin
from geoviz.evaluation.attacks.threat import per_row

_UNHURRIED_STEPS = 30


def minimum_norm(batch: AttackBatch, steps: int) -> Tensor:
    """The ball shrinks while its point is adversarial and grows while it isn't. An unbroken input stays as it was."""
    origins = batch.origins
    threat = batch.threat
    current = origins
    best = origins
    smallest = origins.new_full((len(batch),), torch.inf)
    radius = torch.zeros_like(smallest)
    haste = max(1, _UNHURRIED_STEPS / steps)  # A short run must shrink its ball as far in all.
    for step in range(steps):
        fading = (1 + math.cos(math.pi * step / steps)) / 2
        logits, value, gradient = input_gradient(batch.forward, current, partial(margin, labels=batch.labels))
        broken = clearly_wrong(logits, batch.labels, batch.rounding)
        size = threat.size(current - origins)
        better = broken & (size < smallest)
        best = current.where(per_row(better, best), best)
        smallest = size.where(better, smallest)
        direction = threat.uphill(gradient, current)
        # Until the first success, aim just past the boundary of the linearised model.
        ahead = (value.abs() / (direction * gradient).flatten(1).sum(dim=1)).nan_to_num(0, 0, 0)
        reach = 1.05 * size + 1.1 * ahead.minimum(size + 0.1 * threat.size(torch.ones_like(origins))) + 1e-4
        rate = 0.003 + 0.1 * haste * fading
        grown = torch.where(smallest.isfinite(), radius * (1 + rate), reach)
        radius = torch.where(broken, (radius * (1 - rate)).minimum(smallest), grown)
        length = torch.where(smallest.isfinite(), (0.02 + 0.5 * min(2, haste) * fading) * radius, radius - size / 2)
        current = replace(threat, eps=radius).project(current + per_row(length, current) * direction, origins)
    return best

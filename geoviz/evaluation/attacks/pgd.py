"""Projected gradient ascent, for evaluation and for adversarial training."""

from functools import partial

import torch
from torch import Tensor

from geoviz.evaluation.attacks.losses import Forward, input_gradient, log_odds, margin
from geoviz.evaluation.attacks.threat import Threat


def ascend(forward: Forward, loss: Forward, origins: Tensor, start: Tensor, threat: Threat, steps: int) -> Tensor:
    """The end of all the steps: the worst case that training wants."""
    current = start
    for _ in range(steps):
        _, _, gradient = input_gradient(forward, current, loss)
        current = _step(current, gradient, origins, threat, steps)
    return current


def search(forward: Forward, origins: Tensor, labels: Tensor, start: Tensor, threat: Threat, steps: int) -> Tensor:
    """Like `ascend`, but an input stops at its first misclassified point and costs nothing more."""
    result, current = start.clone(), start
    rows = torch.arange(len(start), device=start.device)
    for _ in range(steps):
        logits, _, gradient = input_gradient(forward, current, partial(log_odds, labels=labels))
        if (broken := clearly_wrong(logits, labels)).any():
            result[rows[broken]] = current[broken]
            rows, current, gradient, origins, labels = (x[~broken] for x in (rows, current, gradient, origins, labels))
            if len(rows) == 0:
                return result
        current = _step(current, gradient, origins, threat, steps)
    result[rows] = current
    return result


def clearly_wrong(logits: Tensor, labels: Tensor) -> Tensor:
    """Wrong by more than rounding, so that it stays wrong in a batch of another size."""
    return ~(margin(logits, labels) <= 1e-4 * logits.nan_to_num(0, 0, 0).abs().amax(dim=1))


def _step(current: Tensor, gradient: Tensor, origins: Tensor, threat: Threat, steps: int) -> Tensor:
    # 2.5 radii in all: enough to cross the ball from any start.
    length = threat.eps * min(1, 2.5 / steps)
    return threat.project(current.add(threat.direction(gradient), alpha=length), origins)

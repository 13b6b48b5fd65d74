"""Projected gradient ascent, for evaluation and for adversarial training."""

from functools import partial

from torch import Tensor

from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import Forward, input_gradient, log_odds
from geoviz.evaluation.attacks.threat import Threat

_TRAVEL = 2.5  # radii in all: enough to cross the ball from any start


def ascend(
    forward: Forward, loss: Forward, origins: Tensor, start: Tensor, threat: Threat, steps: int, travel: float = _TRAVEL
) -> Tensor:
    """The end of all the steps: the worst case that training wants."""
    current = start
    for _ in range(steps):
        _, _, gradient = input_gradient(forward, current, loss)
        current = _step(current, threat.direction(gradient), origins, threat, travel / steps)
    return current


def pgd(batch: AttackBatch, steps: int, random_start: bool = False) -> Tensor:
    """One step from the input itself is FGSM."""
    current = batch.random_start() if random_start else batch.origins
    for step in range(steps):
        if step == 0 and not random_start and batch.first_gradient:
            logits, gradient = batch.first_gradient()
        else:
            logits, _, gradient = input_gradient(batch.forward, current, partial(log_odds, labels=batch.labels))
        current, gradient = batch.after_step(step, logits, current, gradient)
        if not batch:
            break
        direction = batch.threat.uphill(gradient, current) if steps > 1 else batch.threat.direction(gradient)
        current = _step(current, direction, batch.origins, batch.threat, _TRAVEL / steps)
    return batch.result(current)


def _step(current: Tensor, direction: Tensor, origins: Tensor, threat: Threat, radii: float) -> Tensor:
    return threat.project(current.addcmul(direction, threat.radius(current), value=min(1, radii)), origins)

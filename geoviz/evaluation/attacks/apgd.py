"""Auto-PGD (Croce and Hein, 2020): momentum, and a step that halves when progress stalls."""

from functools import partial

import torch
from torch import Tensor

from geoviz.evaluation.attacks.batch import Batch
from geoviz.evaluation.attacks.losses import input_gradient, log_odds, targeted_ratio
from geoviz.evaluation.attacks.threat import per_row


def apgd(batch: Batch, steps: int, rival: int | None = None) -> Tensor:
    """Climbs the cross-entropy, or the DLR loss towards the clean input's `rival`-th other class, counted from 0."""
    with torch.no_grad():
        ranked = batch.forward(batch.origins).scatter(1, batch.labels[:, None], -torch.inf).argsort(descending=True)
    targets, reviews = ranked[:, rival or 0], _reviews(steps)
    current = previous = best = batch.random_start()
    best_gradient, length = torch.zeros_like(current), current.new_full((len(batch),), 2.0)
    last_loss = best_loss = reviewed_loss = torch.full_like(length, -torch.inf)
    rises, halved = torch.zeros_like(length), torch.ones_like(length, dtype=torch.bool)
    for step in range(steps + 1):
        loss = log_odds if rival is None else partial(targeted_ratio, targets=targets)
        logits, value, gradient = input_gradient(batch.forward, current, partial(loss, labels=batch.labels))
        better = per_row(value > best_loss, current)
        best, best_gradient = current.where(better, best), gradient.where(better, best_gradient)
        rises, last_loss, best_loss = rises + (value > last_loss), value, value.fmax(best_loss)
        current, previous, gradient, best, best_gradient, *numbers = batch.drop_broken(
            logits,
            *(current, previous, gradient, best, best_gradient),
            *(targets, length, last_loss, best_loss, reviewed_loss, rises, halved),
        )
        targets, length, last_loss, best_loss, reviewed_loss, rises, halved = numbers
        if not batch or step == steps:
            break
        if step in reviews:
            halved = (rises <= 0.75 * reviews[step]) | (~halved & (best_loss <= reviewed_loss))
            length, reviewed_loss, rises = length / (1 + halved), best_loss, torch.zeros_like(rises)
            back = per_row(halved, current)
            current, gradient = best.where(back, current), best_gradient.where(back, gradient)
        threat = batch.threat
        stride = per_row(length, current) * threat.radius(current)
        ahead = threat.project(current.addcmul(threat.uphill(gradient, current), stride), batch.origins)
        ahead = threat.project(ahead.add(2 * current - previous - ahead, alpha=0.25), batch.origins) if step else ahead
        previous, current = current, ahead
    return batch.result(best)


def _reviews(steps: int) -> dict[int, int]:
    """The steps at which progress is reviewed, each with the number of steps since the last."""
    reviews, at, gap = {}, 0, max(1, int(0.22 * steps))
    while (at := at + gap) < steps:
        reviews[at] = gap
        gap = max(gap - max(1, int(0.03 * steps)), int(0.06 * steps), 1)
    return reviews

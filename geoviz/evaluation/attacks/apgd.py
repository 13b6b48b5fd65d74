"""Auto-PGD (Croce and Hein, 2020): momentum, and a step that halves when progress stalls."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import input_gradient, log_odds, margin, targeted_ratio
from geoviz.evaluation.attacks.threat import per_row

_NEAR_MISS = 0.1  # of the clean margin


@torch.no_grad()
def apgd(batch: AttackBatch, steps: int, rivals: Sequence[int | None], retries: Sequence[int | None] = ()) -> Tensor:
    """A run for each rival: None climbs the cross-entropy, and k the DLR loss towards the k-th other class.

    `retries` are further runs, for the inputs that those nearly broke.
    """
    clean = batch.forward(batch.origins)
    clean_margin = margin(clean, batch.labels)
    found, clean, nearest = _runs(batch, steps, rivals, found=batch.origins, clean=clean, nearest=clean_margin)
    far = nearest < _NEAR_MISS * margin(clean, batch.labels)
    found, clean, nearest = batch.drop(far, found, clean, nearest)
    found, _, _ = _runs(batch, steps, retries, found=found, clean=clean, nearest=nearest)
    return batch.result(found)


def _runs(
    batch: AttackBatch, steps: int, rivals: Sequence[int | None], found: Tensor, clean: Tensor, nearest: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For the rows left unbroken: the last point found, the clean logits, and the best margin reached.

    A small batch makes several runs at once, since it costs hardly less than a full one.
    """
    while batch and rivals:
        count = min(len(rivals), max(1, batch.room // len(batch)))
        others = clean.scatter(1, batch.labels[:, None], -torch.inf).argsort(descending=True)
        targets = torch.cat([torch.full_like(batch.labels, -1) if k is None else others[:, k] for k in rivals[:count]])
        ends = _run(batch.repeated(count), steps, targets)
        logits = batch.forward(ends)
        margins, worst = margin(logits, batch.labels.repeat(count)).view(count, -1).max(dim=0)
        rows = worst * len(batch) + torch.arange(len(batch), device=worst.device)
        found, clean, nearest = batch.drop_broken(logits[rows], ends[rows], clean, nearest.maximum(margins))
        rivals = rivals[count:]
    return found, clean, nearest


def _loss(logits: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
    return torch.where(targets < 0, log_odds(logits, labels), targeted_ratio(logits, labels, targets.clamp(min=0)))


def _run(batch: AttackBatch, steps: int, targets: Tensor) -> Tensor:
    reviews = _reviews(steps)
    current = previous = best = batch.random_start()
    best_gradient = torch.zeros_like(current)
    length = current.new_full((len(batch),), 2.0)  # of a step, in radii
    last_loss = best_loss = reviewed_loss = torch.full_like(length, -torch.inf)
    rises = torch.zeros_like(length)
    halved = torch.ones_like(length, dtype=torch.bool)
    for step in range(steps + 1):
        logits, value, gradient = input_gradient(
            batch.forward, current, partial(_loss, labels=batch.labels, targets=targets)
        )
        better = per_row(value > best_loss, current)
        best = current.where(better, best)
        best_gradient = gradient.where(better, best_gradient)
        rises = rises + (value > last_loss)
        last_loss = value
        best_loss = value.fmax(best_loss)
        current, previous, gradient, best, best_gradient, *numbers = batch.after_step(
            step,
            logits,
            *(current, previous, gradient, best, best_gradient),
            *(targets, length, last_loss, best_loss, reviewed_loss, rises, halved),
        )
        targets, length, last_loss, best_loss, reviewed_loss, rises, halved = numbers
        if not batch or step == steps:
            break
        if step in reviews:
            halved = (rises <= 0.75 * reviews[step]) | (~halved & (best_loss <= reviewed_loss))
            length = torch.where(halved, length / 2, length)
            reviewed_loss = best_loss
            rises = torch.zeros_like(rises)
            back = per_row(halved, current)
            current = best.where(back, current)
            gradient = best_gradient.where(back, gradient)
        threat = batch.threat
        stride = per_row(length, current) * threat.radius(current)
        ahead = threat.project(current.addcmul(threat.uphill(gradient, current), stride), batch.origins)
        if step > 0:  # momentum
            ahead = threat.project(ahead.add(2 * current - previous - ahead, alpha=0.25), batch.origins)
        previous = current
        current = ahead
    return batch.result(best)


def _reviews(steps: int) -> dict[int, int]:
    """The paper's checkpoints, at which progress is reviewed, each with the number of steps since the last."""
    reviews = {}
    at = gap = max(1, int(0.22 * steps))
    while at < steps:
        reviews[at] = gap
        gap = max(gap - max(1, int(0.03 * steps)), int(0.06 * steps), 1)
        at += gap
    return reviews

"""Attacks that an image file can hold. One that has only just succeeded is often undone by rounding to 8 bits."""

from functools import partial

import torch
from torch import Tensor

from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import input_gradient, log_odds
from geoviz.evaluation.attacks.threat import Threat, per_row
from geoviz.models.calling import batch_size_for, evaluating
from geoviz.models.precision import arithmetic
from geoviz.steps import Progress, Steps

LEVELS = 255
_SLACK = 1e-3  # of a level, since 8/255 is not exactly eight of them
_HALVINGS = 8
_FIRST_STEP = 0.6  # of the radius: enough to move a pixel by the one level that ε = 1/255 allows


def rounded_within(threat: Threat, candidates: Tensor, origins: Tensor) -> Tensor:
    """Rounded to bytes without leaving the ball, if that holds any such image."""
    radius = threat.radius(origins)
    if threat.norm == "linf":
        lowest = (LEVELS * (origins - radius) - _SLACK).ceil()
        highest = (LEVELS * (origins + radius) + _SLACK).floor()
        return (LEVELS * candidates).round().clamp(lowest, highest).clamp(0, LEVELS) / LEVELS

    def rounded(share: Tensor) -> Tensor:
        return (LEVELS * origins.lerp(candidates, per_row(share, origins))).round().clamp(0, LEVELS) / LEVELS

    # Rounding can lengthen an ℓ2 change. Bisection finds how much of the change fits, trying all of it first.
    fitting = origins.new_zeros(len(origins))
    for halving in range(_HALVINGS):
        tried = (fitting + 0.5**halving).clamp(max=1)
        fitting = tried.where(threat.size(rounded(tried) - origins) <= radius.flatten(), fitting)
    return rounded(fitting)


def attack_in_bytes(attacker: Attacker, rows: Tensor, starts: Tensor, threat: Threat, steps: int) -> Steps[Tensor]:
    """PGD from `starts` that takes each gradient at the rounded image, and ends at the first that is clearly wrong."""
    found = []
    parts = torch.arange(len(rows), device=rows.device).split(batch_size_for(starts))
    for number, part in enumerate(parts):
        yield Progress(stage="Rounding the attacks to 8 bits", fraction=number / len(parts))
        batch = AttackBatch(
            attacker.surrogate,
            origins=attacker.origins[rows[part]],
            labels=attacker.labels[rows[part]],
            threat=threat[part],
            generator=seeded_generator(rows.device, attacker.seed, number),
            noisy=attacker.noisy,
        )
        with evaluating(attacker.model), arithmetic("float32", rows.device):
            found.append(_search(batch, starts[part], steps))
    return torch.cat(found)


def _search(batch: AttackBatch, current: Tensor, steps: int) -> Tensor:
    rounded = rounded_within(batch.threat, current, batch.origins)
    for step in range(steps):
        logits, _, gradient = input_gradient(batch.forward, rounded, partial(log_odds, labels=batch.labels))
        rounded, current, gradient = batch.after_step(step, logits, rounded, current, gradient)
        if not batch:
            break
        length = _FIRST_STEP * (1 - step / steps) * batch.threat.radius(current)
        current = batch.threat.project(current + length * batch.threat.uphill(gradient, current), batch.origins)
        rounded = rounded_within(batch.threat, current, batch.origins)
    return batch.result(rounded)

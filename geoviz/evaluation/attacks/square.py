"""A black-box random search over square patches, after Andriushchenko et al. (2020). Masked gradients can't fool it."""

import bisect
import math

import torch
from torch import Tensor

from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import margin
from geoviz.evaluation.attacks.threat import per_row

_HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000)  # queries after which a patch's area halves
_PROGRESS_DUE = {400: 0.25, 1000: 0.5, 2500: 0.75}  # An input that has come less of the way by then is given up.


@torch.no_grad()
def square(batch: AttackBatch, queries: int) -> Tensor:
    origins = batch.origins
    shape = origins.shape[1:] if origins.dim() == 4 else (origins[0].numel(), 1, 1)
    stripes = _signs((len(batch), shape[0], 1, shape[2]), batch).expand(-1, *shape).reshape(origins.shape)
    change = batch.threat.direction(stripes) * batch.threat.radius(origins)
    start = margin(batch.forward(origins), batch.labels)
    current = batch.threat.project(origins + change, origins)
    best = torch.full_like(start, -torch.inf)
    proposal = change
    for query in range(queries):
        candidate = batch.threat.project(batch.origins + proposal, batch.origins)
        logits = batch.forward(candidate)
        value = margin(logits, batch.labels).nan_to_num(torch.inf)
        # Equal counts too, so that the search can cross a plateau.
        better = per_row(value >= best, current)
        current = candidate.where(better, current)
        change = proposal.where(better, change)
        best = value.maximum(best)
        current, change, best, start = batch.after_step(query, logits, current, change, best, start)
        if query in _PROGRESS_DUE:
            slow = (best > start) & (1 - best / start < _PROGRESS_DUE[query])
            current, change, best, start = batch.drop(slow, current, change, best, start)
        if not batch:
            break
        share = 0.8 / 2 ** bisect.bisect(_HALVINGS, query)
        kept = change if batch.threat.norm == "linf" else current - batch.origins
        proposal = _proposal(kept.reshape(-1, *shape), share, batch).reshape(current.shape)
    return batch.result(current)


def _proposal(change: Tensor, share: float, batch: AttackBatch) -> Tensor:
    eps = batch.threat.radius(change)
    signs = _signs((*change.shape[:2], 1, 1), batch)
    window = _window(change, share, batch)
    if batch.threat.norm == "linf":
        return torch.where(window > 0, eps * signs, change)
    # In ℓ2, the budget of this window and of another, and any that is unspent, goes into a bump in this one.
    rest = change * ((window + _window(change, share, batch)) == 0)
    freed = (eps**2 - per_row(batch.threat.size(rest), rest) ** 2).clamp(min=0).sqrt()
    direction = batch.threat.direction
    return rest + freed * direction(direction(window * signs) + direction(change * (window > 0)))


def _window(like: Tensor, share: float, batch: AttackBatch) -> Tensor:
    """A bump over a random square of each row, and 0 outside it. For vectors, a random share of the entries."""
    rows, _, height, width = like.shape
    if height == width == 1:
        return (torch.rand(like.shape, generator=batch.generator, device=like.device) < share / 2).float()
    profiles = []
    for length in (height, width):
        side = min(length, max(1 if batch.threat.norm == "linf" else 3, round(math.sqrt(share) * length)))
        first = torch.randint(length - side + 1, (rows, 1), generator=batch.generator, device=like.device)
        offset = torch.arange(length, device=like.device) - first
        profiles.append(torch.minimum(offset + 1, side - offset).clamp(min=0).float())
    return profiles[0][:, None, :, None] * profiles[1][:, None, None, :]


def _signs(shape: tuple[int, ...], batch: AttackBatch) -> Tensor:
    return torch.randint(2, shape, generator=batch.generator, device=batch.origins.device) * 2.0 - 1

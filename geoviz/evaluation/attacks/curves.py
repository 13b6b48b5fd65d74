"""Accuracy against ε. An image broken at one ε counts as broken at every larger one, so no curve ever rises."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from geoviz.data.dataset import evenly_spaced
from geoviz.data.pictures import png_uri
from geoviz.evaluation.attacks.attacker import Attacker, Search, auto_searches, pgd_searches
from geoviz.evaluation.attacks.minimum_norm import minimum_norm
from geoviz.evaluation.attacks.settings import Norm
from geoviz.evaluation.attacks.square import square
from geoviz.evaluation.attacks.threat import Threat
from geoviz.settings import Record
from geoviz.steps import Steps, within


class Effort(NamedTuple):
    minimum_norm_steps: int
    pgd_steps: int
    pgd_restarts: int
    auto_steps: int
    rivals: int  # other classes that the targeted attack aims at
    queries: int  # of the black-box search
    # Whether only images that withstand the reference ε get the dearer attacks, and bisection starts from a guess.
    brief: bool = False


BRIEF = Effort(minimum_norm_steps=10, pgd_steps=5, pgd_restarts=0, auto_steps=15, rivals=2, queries=60, brief=True)
QUICK = Effort(minimum_norm_steps=30, pgd_steps=10, pgd_restarts=1, auto_steps=15, rivals=2, queries=60)
THOROUGH = Effort(minimum_norm_steps=200, pgd_steps=40, pgd_restarts=1, auto_steps=100, rivals=9, queries=5000)
_QUERIES_IF_MASKED = 2000
_STAGE = "Attacking"


class AttackedImage(Record):
    original: str  # data URIs
    adversarial: str
    label: int
    predicted: int
    distance: float


class SmallestAttacks(NamedTuple):
    eps: list[float]  # the grid
    first_broken: dict[str, Tensor]  # by attack: each image's first place in the grid that breaks it, or past the end
    distances: Tensor  # of the smallest attack found; 0 for a wrong answer, and infinite if there is none
    masked: bool  # whether the black-box search broke what the gradients could not
    pictures: list[AttackedImage]


class _Smallest:
    """The smallest attack found so far on each image."""

    def __init__(self, attacker: Attacker, norm: Norm) -> None:
        self.attacker = attacker
        self.norm = norm
        self.inputs = attacker.origins.clone()
        self.answers = attacker.clean.clone()
        self.distance = torch.where(attacker.clean == attacker.labels, torch.inf, 0.0)

    def attempt(self, searches: list[Search], rows: Tensor, eps: Tensor) -> Steps[Tensor]:
        """Which of these rows the searches break, each within its own radius."""
        threat = Threat(self.norm, eps, self.attacker.spec)
        found, answers = yield from self.attacker.break_all(searches, rows, threat)
        broken = answers != self.attacker.labels[rows]
        size = threat.size(found - self.attacker.origins[rows]).minimum(eps)
        better = broken & (size < self.distance[rows])
        self.inputs[rows[better]] = found[better]
        self.answers[rows[better]] = answers[better]
        self.distance[rows[better]] = size[better]
        return broken

    def bisect(self, searches: list[Search], grid: Tensor, from_smallest: bool) -> Steps[Tensor]:
        """For each image, the first place in the grid at which these searches break it.

        With `from_smallest`, the first two tries are on either side of the smallest attack found so far.
        """
        likeliest = torch.searchsorted(grid, self.distance)
        high = torch.where(self.attacker.clean == self.attacker.labels, len(grid), 0)
        low = torch.zeros_like(high)
        share = 1 / max(1, math.ceil(math.log2(len(grid))))
        tries = 0
        while (high - low > 1).any():
            rows = (high - low > 1).nonzero().flatten()
            middle = (low[rows] + high[rows]) // 2
            if from_smallest and tries < 2:
                middle = likeliest[rows].clamp(low[rows] + 1, high[rows] - 1)
            attempt = self.attempt(searches, rows, grid[middle])
            broken = yield from within(attempt, _STAGE, min(tries * share, 1 - share), share)
            tries += 1
            low[rows] = low[rows].where(broken, middle)
            high[rows] = middle.where(broken, high[rows])
        return high

    def descend(self, searches: list[Search], grid: Tensor, floor: float) -> Steps[int]:
        """Attack each image at the largest radius that it has withstood, until it withstands this too.

        An image that is broken within `floor` is left alone.
        """
        rows = (self.distance > floor).nonzero().flatten()
        successes = 0
        left = 1.0  # Nobody knows how many rounds it will take, so each counts as half of what is left.
        while len(rows):
            withstood = grid[torch.searchsorted(grid, self.distance[rows]) - 1]
            broken = yield from within(self.attempt(searches, rows, withstood), _STAGE, 1 - left, left / 2)
            left /= 2
            rows = rows[broken]
            successes += len(rows)
            rows = rows[self.distance[rows] > floor]
        return successes


def smallest_attacks(attacker: Attacker, norm: Norm, reference: float, effort: Effort) -> Steps[SmallestAttacks]:
    """`reference` is an ε that the grid must include."""
    attacker.keep_first_gradients()
    smallest = _Smallest(attacker, norm)
    right = (attacker.clean == attacker.labels).nonzero().flatten()
    nearest = partial(minimum_norm, steps=effort.minimum_norm_steps)
    unbounded = torch.full_like(right, 1e6, dtype=torch.float32)
    yield from within(smallest.attempt([nearest], right, unbounded), _STAGE, start=0, share=0.15)
    eps = _grid(smallest.distance[right], reference)
    grid = attacker.origins.new_tensor(eps)
    fgsm = smallest.bisect(pgd_searches(1), grid, effort.brief)
    first_broken = {"FGSM": (yield from within(fgsm, _STAGE, start=0.15, share=0.05))}
    pgd = smallest.bisect(pgd_searches(effort.pgd_steps, effort.pgd_restarts), grid, effort.brief)
    first_broken["PGD"] = yield from within(pgd, _STAGE, start=0.2, share=0.35)
    floor = reference if effort.brief else eps[1]
    *white_box, black_box = auto_searches(effort.auto_steps, min(effort.rivals, attacker.classes - 1), effort.queries)
    yield from within(smallest.descend(white_box[1:], grid, floor), _STAGE, start=0.55, share=0.3)
    successes = yield from within(smallest.descend([black_box], grid, floor), _STAGE, start=0.85, share=0.1)
    masked = successes > 0.03 * len(right)
    if masked and effort.queries < _QUERIES_IF_MASKED:
        longer = partial(square, queries=_QUERIES_IF_MASKED)
        yield from within(smallest.descend([longer], grid, floor), _STAGE, start=0.95, share=0.05)
    first_broken["auto"] = torch.searchsorted(grid, smallest.distance)
    pictures = _examples(smallest, right[smallest.distance[right].isfinite()])
    return SmallestAttacks(
        eps=eps, first_broken=first_broken, distances=smallest.distance, masked=masked, pictures=pictures
    )


def _grid(distances: Tensor, reference: float) -> list[float]:
    """Round steps over the distances at which this model breaks, and the reference radius."""
    found = distances[distances.isfinite()].cpu()
    reach = float(found.quantile(0.9)) if len(found) else 2 * reference
    step = reference * 2.0 ** round(math.log2(max(reach / reference, 1e-3) / 7))
    return sorted({reference, *(round(step * i, 9) for i in range(11) if step * i != reference)})


def _examples(smallest: _Smallest, rows: Tensor) -> list[AttackedImage]:
    attacker = smallest.attacker
    shown = rows[evenly_spaced(len(rows), 6)].tolist()
    return [
        AttackedImage(
            original=png_uri(attacker.origins[row]),
            adversarial=png_uri(smallest.inputs[row]),
            label=int(attacker.labels[row]),
            predicted=int(smallest.answers[row]),
            distance=float(smallest.distance[row]),
        )
        for row in shown
        if attacker.spec.kind == "image"
    ]

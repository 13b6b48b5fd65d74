"""Minibatch transport over a whole training set: a partner in another class for every example."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.data.dataset import as_float
from geoviz.steps import Progress, Steps
from geoviz.transport.pairing import PairingSettings, pair

_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Partners:
    rows: Tensor  # each example's partner
    averages: Tensor | None  # each example's end under the barycentric map, if that is used


def draw_partners(
    codes: Tensor, labels: Tensor, chunk_size: int, settings: PairingSettings, generator: torch.Generator
) -> Steps[Partners]:
    """Cut each class into chunks and couple each with a chunk of another class, in time linear in the examples.

    `codes` may be bytes, and `generator` is on the CPU.
    """
    chunks = _chunk_pairs(labels.cpu(), chunk_size, generator)
    by_shape = defaultdict(list)
    for source, target in chunks:
        by_shape[len(source), len(target)].append((source, target))
    rows, averages, done = torch.empty_like(labels), None, 0
    for (n, m), alike in by_shape.items():
        at_once = max(1, _VALUES_AT_ONCE // (n * max(m, codes.shape[1])))
        for first in range(0, len(alike), at_once):
            batch = zip(*alike[first : first + at_once], strict=True)
            sources, targets = (torch.stack(side).to(labels.device) for side in batch)
            target_codes = as_float(codes[targets])
            pairing = pair(as_float(codes[sources]), target_codes, settings, generator)
            rows[sources] = targets.gather(1, pairing.partners)
            if settings.barycentric_map:
                averages = target_codes.new_empty(codes.shape) if averages is None else averages
                averages[sources] = pairing.ends(target_codes)
            done += sources.numel()
            yield Progress(stage="Pairing the classes", fraction=done / len(labels))
    return Partners(rows, averages)


def _chunk_pairs(labels: Tensor, chunk_size: int, generator: torch.Generator) -> list[tuple[Tensor, Tensor]]:
    order = torch.randperm(len(labels), generator=generator)
    order = order[labels[order].argsort(stable=True)]
    members = order.split(labels.unique(return_counts=True)[1].tolist())
    pairs = []
    for own, rows in enumerate(members):
        # Going round the other classes in a random order spreads the chunks evenly over them.
        others = (own + 1 + torch.randperm(len(members) - 1, generator=generator)) % len(members)
        for turn, source in enumerate(rows.split(chunk_size)):
            pool = members[others[turn % len(others)]]
            first = torch.randint(len(pool), (), generator=generator)
            pairs.append((source, pool[(first + torch.arange(min(len(source), len(pool)))) % len(pool)]))
    return pairs

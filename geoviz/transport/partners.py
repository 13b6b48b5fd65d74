"""Minibatch transport over a whole training set: a partner in another class for every example."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.data.dataset import as_float, evenly_spaced
from geoviz.steps import Progress, Steps
from geoviz.transport.couplings import Coupling
from geoviz.transport.maps import TransportMap
from geoviz.transport.pairing import Pairing, pair
from geoviz.transport.settings import PairingSettings

_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Partners:
    rows: Tensor  # each example's partner
    averages: Tensor | None  # each example's end under the barycentric map, if that is used


class ClassMaps:
    """A map for each pair of classes, fitted when first needed on a few examples of each, which carries all others."""

    def __init__(self, codes: Tensor, labels: Tensor, anchors: int, sinkhorn_eps: float) -> None:
        members = {label: (labels == label).nonzero().flatten() for label in labels.unique().tolist()}
        self.anchors = {label: rows[evenly_spaced(len(rows), anchors)] for label, rows in members.items()}
        self.codes = codes
        self.labels = labels
        self.sinkhorn_eps = sinkhorn_eps
        self.fitted: dict[tuple[int, int], tuple[Tensor, float]] = {}

    def couple(self, rows: Tensor, far: int) -> tuple[Tensor, Coupling]:
        """The far class's anchors, and the plan that sends these rows of one class to them."""
        near = int(self.labels[rows[0]])
        targets = as_float(self.codes[self.anchors[far]])
        if (near, far) not in self.fitted:
            found = TransportMap.fit(self.codes[self.anchors[near]], targets, self.sinkhorn_eps)
            self.fitted[near, far] = found.potential, found.strength
        stored = TransportMap(targets, *self.fitted[near, far])
        return self.anchors[far][None], stored.coupling(as_float(self.codes[rows]))


def draw_partners(
    codes: Tensor,
    labels: Tensor,
    chunk_size: int,
    settings: PairingSettings,
    generator: torch.Generator,
    guides: Tensor | None = None,
    maps: ClassMaps | None = None,
) -> Steps[Partners]:
    """Cut each class into chunks and couple each with a chunk of another class, in time linear in the examples.

    `codes` may be bytes, and `generator` is on the CPU. With `guides`, the pairing goes by those.
    """
    guides = codes if guides is None else guides
    chunks = _chunk_pairs(labels.cpu(), chunk_size, generator)
    by_shape = defaultdict(list)
    for source, target in chunks:
        by_shape[len(source), len(target)].append((source, target))
    rows = torch.empty_like(labels)
    averages = None
    done = 0
    for (n, m), same_shape in by_shape.items():
        at_once = 1 if maps else max(1, _VALUES_AT_ONCE // (n * max(m, codes.shape[1])))
        for first in range(0, len(same_shape), at_once):
            batch = zip(*same_shape[first : first + at_once], strict=True)
            sources, targets = (torch.stack(side).to(labels.device) for side in batch)
            if maps:
                targets, coupling = maps.couple(sources[0], int(labels[targets[0, 0]]))
                pairing = Pairing.drawn(coupling, settings, generator)
            else:
                pairing = pair(as_float(guides[sources]), as_float(guides[targets]), settings, generator)
            rows[sources] = targets.gather(1, pairing.partners)
            if settings.barycentric_map:
                target_codes = as_float(codes[targets])
                if averages is None:
                    averages = target_codes.new_empty(codes.shape)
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

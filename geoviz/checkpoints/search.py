"""Searching the open choices: race the candidates on more and more images, then try the winner's neighbours."""

import itertools
import math
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

import torch

from geoviz.checkpoints.choices import OpenChoices
from geoviz.checkpoints.evidence import VIEWS, ForwardPasses, LabelledImages, Score, class_logits, score
from geoviz.checkpoints.families.family import SIZE, Family, Picks
from geoviz.checkpoints.families.plain import ORDERS
from geoviz.checkpoints.findings import SCALE, VIEW, Hints
from geoviz.checkpoints.preprocessing import FEW_IMAGES
from geoviz.data.image_transform import ImageTransform
from geoviz.models.blueprint import Layers, walk

_PRIOR_WEIGHT = 0.04  # A cost of 1 must be repaid by a loss that is 4% lower.
_PRIOR_WEIGHT_ON_FEW_IMAGES = 0.25
_ABOUT_AS_USUAL = 1.2
_ALMOST_THE_SAME = 0.03
_CLEARLY_MORE_RIGHT = 10  # images
# Each stage takes this part of the images, and keeps so many places within this margin of the leader.
_STAGES = [(128, 16, 1.2), (24, 6, 0.6), (4, 3, 0.35), (1, 3, math.inf)]
_WORK = 3e10  # multiplications that one finalist may take
_ROUNDS = 6
_OVERHEAD = 1.5e6  # multiplications that handling one image is worth
_PASS_OVERHEAD = 5e7  # and those that starting and scoring one candidate is worth


@dataclass(eq=False)
class Candidate:
    picks: dict[str, str]
    prior: float
    passes: ForwardPasses
    score: Score | None = None

    @property
    def family(self) -> Family:
        return self.passes.family

    @property
    def has_little_evidence(self) -> bool:
        """With few images and no batch norms, the loss rests on a handful of mistakes."""
        return self.score is not None and self.score.mismatch is None and len(self.passes.sample.split) < FEW_IMAGES

    @property
    def cost(self) -> float:
        if self.score is None:
            return math.inf
        if self.has_little_evidence:
            return self.score.misfit_on_few_images + _PRIOR_WEIGHT_ON_FEW_IMAGES * self.prior
        # There are so many layouts that some will suit stale batch norms by luck.
        luck = 0 if self.score.mismatch is None else 2 * self.score.accuracy**2 * self.layout_prior
        return self.score.misfit + _PRIOR_WEIGHT * (self.prior + luck)

    @property
    def layout_prior(self) -> float:
        chosen = ((self.family.choices.get(name), self.picks.get(name, "")) for name in ("layout", SIZE))
        return sum(options[label] - min(options.values()) for options, label in chosen if options)


class Search:
    def __init__(self, families: list[Family], sample: LabelledImages, hints: Hints) -> None:
        self.families = families
        self.sample = sample
        self.choices = OpenChoices(families, sample.data, hints)
        self.any_order = False  # whether the classes may be in any order
        self.work = 0.0  # multiplications so far
        # The normalisations and views worth trying, best first.
        self.inputs: dict[tuple[Family, str], list[dict[str, str]]] = {}
        self.all_passes: dict[tuple[Family, Layers, str, ImageTransform | None], ForwardPasses] = {}
        self.finalists: list[Candidate] = []

    def candidate(self, family: Family, changes: Picks) -> Candidate:
        picks = self.choices.picks(family, changes)
        transform = family.sizes[picks[SIZE]].decoding
        passes = self._passes(family, self.choices.layers(family, picks), picks[VIEW], transform)
        return Candidate(picks, self.choices.prior(family, picks), passes)

    def _passes(self, family: Family, layers: Layers, view: str, transform: ImageTransform | None) -> ForwardPasses:
        key = (family, layers, view, transform)
        return self.all_passes.setdefault(key, ForwardPasses(*key, self.sample))

    def passes_on(self, sample: LabelledImages, candidates: Iterable[Candidate]) -> list[ForwardPasses]:
        """Their passes over other images, unchanged. What they have in common is run once."""
        search = copy(self)
        search.sample = sample
        search.all_passes = {}
        own = (each.passes for each in candidates)
        return [search._passes(each.family, each.layers, "plain images", each.transform) for each in own]

    def runner_up(self, best: Candidate) -> tuple[Candidate | None, bool]:
        """The best other reading, and whether it fits as well."""
        rivals = [each for each in self.finalists if not same_function(best, each)]
        if ties := [each for each in rivals if tied(best, each)]:
            return next((each for each in ties if not same_function(best, each, _ALMOST_THE_SAME)), ties[0]), True
        return next(iter(rivals), None), False

    def first_race(self, thorough: bool = False) -> Candidate | None:
        entrants = []
        for family in self.families:
            if family.cost >= 3 and not thorough:
                continue
            inputs = self._inputs(family, family.starts[0])
            entrants += [self.candidate(family, self._inputs(family, start)[0] | start) for start in family.starts]
            if thorough:
                most_starts = 12
            else:
                most_starts = 2 if family.cost == 0 else 0
            others = itertools.product(inputs[1:], family.starts[:most_starts])
            entrants += [self.candidate(family, scale | start) for scale, start in others]
            if thorough and "layout" in family.choices:
                first_sizes = [label for label, size in family.sizes.items() if size.tried_first]
                layouts = itertools.islice(itertools.product(family.choices["layout"], first_sizes), 500)
                entrants += [self.candidate(family, inputs[0] | {"layout": a, SIZE: b}) for a, b in layouts]
        return self._race(entrants, stages=2)

    def refine(self, best: Candidate) -> Candidate:
        for _ in range(_ROUNDS):
            winner = self._race([best, *self._neighbours(best)], stages=4) or best
            if winner.passes is best.passes:
                return winner
            best = winner
        return best

    def _neighbours(self, best: Candidate) -> Iterable[Candidate]:
        family = best.family
        picks = best.picks
        singles = [{name: label} for name, options in family.choices.items() if name != "layout" for label in options]
        moves = singles + family.joint_moves(picks) + self._inputs(family, picks)
        yield from (self.candidate(family, picks | move) for move in moves)
        for other in (each for each in self.families if each is not family and each.cost < 3):
            yield self.candidate(other, other.starts[0] | picks)

    def _inputs(self, family: Family, picks: Picks) -> list[dict[str, str]]:
        """The first batch norm remembers the inputs, which ranks them for the cost of the layers before it."""
        first_step = ORDERS[picks["order"]][0] if "order" in picks else "norm"
        key = (family, first_step)
        if key not in self.inputs:
            options = self.choices.options[family][SCALE]
            ranked = [{SCALE: label} for label in sorted(options, key=options.__getitem__)]
            layers = self.candidate(family, picks).passes.layers
            if self.sample.data.spec.kind == "image" and any(layer.kind == "batch norm" for layer in walk(layers)):
                tries = [scale | {VIEW: view} for scale in ranked for view in VIEWS]
                ranked = sorted(
                    tries, key=lambda each: self._first_mismatch(self.candidate(family, {**picks, **each}))
                )[:6]
                ranked += [each for each in tries if each[VIEW] == "plain images" and each not in ranked]
            self.inputs[key] = ranked
        return self.inputs[key]

    def _first_mismatch(self, candidate: Candidate) -> float:
        whole = candidate.passes
        end = next(
            i for i, layer in enumerate(whole.layers) if any(each.kind == "batch norm" for each in walk((layer,)))
        )
        passes = ForwardPasses(whole.family, whole.layers[: end + 1], whole.view, whole.transform, self.sample)
        size = candidate.family.sizes[candidate.picks[SIZE]]
        passes.extend(16 if (size.side or 0) >= 224 else 96)
        return (
            math.inf
            if passes.failed
            else math.log((passes.mismatch(96) or 0) + 0.005) + _PRIOR_WEIGHT * candidate.prior
        )

    def _race(self, entrants: list[Candidate], stages: int) -> Candidate | None:
        field = list({each.passes: each for each in sorted(entrants, key=lambda each: -each.prior)}.values())[::-1]
        for stage, (part, places, margin) in enumerate(_STAGES[:stages]):
            if not field or (stage == len(_STAGES) - 1 and not any(tied(field[0], rival) for rival in field[1:])):
                break
            # Fewer images for a dearer network, whatever the machine.
            work_an_image = field[0].passes.multiplications + _OVERHEAD
            affordable = 2 ** round(math.log2(_WORK / work_an_image / part))
            count = max(12 << stage, min(affordable, 128 << 2 * stage))
            if self.any_order or self._order_is_open(field):  # Matching the classes takes some images of each.
                count = max(count, 12 * self.sample.classes)
            for each in field:
                images_before = each.passes.images
                each.passes.extend(count)
                each.score = score(each.passes, self.any_order, count)
                self.work += (each.passes.images - images_before) * work_an_image + _PASS_OVERHEAD
            field = _with_the_usual_first(sorted((each for each in field if each.score), key=lambda each: each.cost))
            # The runner-up stays, since the user is shown it. So does the best other normalisation, which matters most.
            other_scale = next((each for each in field if each.picks[SCALE] != field[0].picks[SCALE]), None)
            close = [each for each in field[:places] if each.cost < field[0].cost + margin]
            field = [
                each for each in field if each in field[:2] or each in close or (each is other_scale and stage < 2)
            ]
        self.finalists = field
        return field[0] if field else None

    def _order_is_open(self, field: list[Candidate]) -> bool:
        """Whether the usual rule can't pair the classes with the outputs of the first candidate that runs."""
        for each in field:
            each.passes.extend(12)
            if not each.passes.failed:
                return self.sample.chosen and not self.sample.class_orders(class_logits(each.passes).shape[1])
        return False


def _with_the_usual_first(field: list[Candidate]) -> list[Candidate]:
    """An unusual candidate must be clearly better to lead, since one of many may well be lucky."""
    if field and field[0].has_little_evidence:  # The cost already favours the usual, and strongly.
        leader = next((each for each in field[1:10] if _is_clearly_better(each, field[0])), field[0])
        return sorted(field, key=lambda each: each is not leader)
    level = [
        each
        for each in field[:10]
        if each.score and field[0].score and not each.score.clearly_worse_than(field[0].score)
    ]
    most_usual = min(level, key=lambda each: each.prior, default=None)
    return sorted(field, key=lambda each: each is not most_usual)


def _is_clearly_better(rival: Candidate, usual: Candidate) -> bool:
    """In its loss, and by more right answers than luck would give one of many candidates."""
    assert rival.score and usual.score
    more_right = (rival.score.accuracy - usual.score.accuracy) * len(rival.score.losses)
    return round(more_right) >= _CLEARLY_MORE_RIGHT and usual.score.clearly_worse_than(rival.score)


def tied(best: Candidate, rival: Candidate) -> bool:
    """Whether the rival is about as usual, and nothing measured shows it to be worse than the best."""
    if not (best.score and rival.score) or same_function(best, rival):
        return False
    if best.has_little_evidence and rival.score.accuracy > best.score.accuracy:
        return True  # Only its being unusual spoke against it.
    return rival.prior - best.prior < _ABOUT_AS_USUAL and not rival.score.clearly_worse_than(best.score)


def same_function(a: Candidate, b: Candidate, tolerance: float = 0.0) -> bool:
    """`tolerance` is a share of the largest logit."""
    count = min(a.passes.images, b.passes.images)
    if a.passes.logits is None or b.passes.logits is None:
        return True
    if (a.passes.layers, a.passes.transform, a.family.core) == (b.passes.layers, b.passes.transform, b.family.core):
        return True
    first, second = a.passes.logits[:count], b.passes.logits[:count]
    return first.shape == second.shape and torch.allclose(
        first, second, atol=1e-4 + tolerance * float(first.abs().max())
    )

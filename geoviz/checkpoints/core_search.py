"""Choosing the preprocessing of a network whose layers are known. Its usual one stands until another beats it.

Passes are dear here, and the readings differ little. So a challenger is first shown only the images that the leader
finds hardest, which favours it. One that can't win even there is dropped, and the rest meet the leader on all images.
"""

import math
from collections.abc import Iterator
from functools import partial

from torch import Tensor
from torch.nn import functional as F

from geoviz.checkpoints.evidence import ForwardPasses, HeadPasses, LabelledImages, class_logits, score
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import SCALE, SIZE, Hints
from geoviz.checkpoints.input_sizes import RARE
from geoviz.checkpoints.plausibility import is_no_better_than_guessing
from geoviz.checkpoints.search import Candidate, Search, same_function
from geoviz.data.image_transform import ImageTransform
from geoviz.evaluation.attacks.losses import margin
from geoviz.models.blueprint import Layers
from geoviz.steps import Progress, Steps

_WORK = 5e11  # multiplications that one reading may take
_FEWEST_IMAGES = 48
_MOST_IMAGES = 256
_GLANCE = 12  # images, which are enough to drop a reading that is far off
_MOST_HARD_IMAGES = 32
_CHEAP = 64  # A network that can afford so many finals needs no screening.
_MOST_IN_A_FINAL = 2
_ROUNDS = 3
_MOST_CLASSES_REORDERED = 20
# In standard errors: the lead that a reading needs to be taken, and the lag within which it fits as well.
_LEAD_OF_THE_USUAL = 1.0
_LEAD_OF_ANOTHER_FIT = 0.3  # A stretch starts behind a crop, which shows its subject larger.
_LEAD_OF_THE_RARE = 3.5
_TIE = 1.5
_BATCH_NORM_NOISE = 0.4  # in the logarithm of the mismatch; frozen batch norms remember other images


class CoreSearch(Search):
    def __init__(self, families: list[Family], sample: LabelledImages, hints: Hints) -> None:
        super().__init__(families, sample, hints)
        self._count = 0  # of the images in a final
        self._is_cheap = False

    def _passes(self, family: Family, layers: Layers, view: str, transform: ImageTransform | None) -> ForwardPasses:
        body = layers[: [layer.kind for layer in layers].index("core") + 1]
        body_passes = super()._passes(family, body, view, transform)
        if body == layers:
            return body_passes
        key = (family, layers, view, transform)
        return self.all_passes.setdefault(key, HeadPasses(*key, self.sample, body=body_passes))

    def run(self) -> Steps[Candidate | None]:
        yield Progress(stage=f"Trying {self.families[0].title} on {self.sample.data.title}", fraction=0.1)
        leader = self._best_start()
        if leader is None:
            return None
        affordable = int(_WORK / max(1, leader.passes.multiplications))
        self._count = min(max(affordable, _FEWEST_IMAGES), _MOST_IMAGES, len(self.sample.split))
        self._is_cheap = affordable >= _CHEAP * self._count
        if not self.sample.chosen and is_no_better_than_guessing(leader):
            return leader
        yield from self._measure(leader, fraction=0.25, images=self._count)
        self.finalists = [leader]
        settled: set[str] = set()
        for number in range(_ROUNDS):
            if is_no_better_than_guessing(leader):
                break
            finalists = yield from self._screened(leader, list(self._challengers(leader, settled)))
            finalists = yield from self._measured_if_close(finalists, leader, fraction=0.6 + 0.1 * number)
            self.finalists += finalists
            winner = max(finalists, key=partial(self._surplus, leader=leader), default=None)
            if winner is None or self._surplus(winner, leader) <= 0:
                break
            changed = {name for name, label in winner.picks.items() if leader.picks.get(name) != label}
            others_won = any(self._surplus(each, leader) > 0 for each in finalists if each is not winner)
            settled |= changed
            if changed == {SIZE} and not (others_won or self._is_cheap):  # So small a change seldom revives another.
                return winner
            leader = winner
        return leader

    def runner_up(self, best: Candidate) -> tuple[Candidate | None, bool]:
        rivals = [each for each in self.finalists if not same_function(best, each)]
        rival = max(rivals, key=lambda each: self._surplus(each, best), default=None)
        return rival, rival is not None and self._surplus(rival, best) > -_TIE

    def _best_start(self) -> Candidate | None:
        first = self.families[0]
        starts = [self.candidate(family, start) for family in self.families for start in family.starts]
        starts += [self.candidate(first, {SCALE: label}) for label in self.choices.options[first][SCALE]]
        leader = self._race(starts, stages=2)
        if leader is None:  # Perhaps it takes another size.
            leader = self._race([self.candidate(first, {SIZE: label}) for label in first.sizes], stages=2)
        may_reorder = self.sample.chosen and self.sample.classes <= _MOST_CLASSES_REORDERED
        if leader and may_reorder and leader.score and leader.score.accuracy < min(0.5, 2 / self.sample.classes):
            self.any_order = True
            leader = self._race(starts, stages=2) or leader
        return leader

    def _measure(self, candidate: Candidate, fraction: float, images: int) -> Steps[None]:
        for count in range(candidate.passes.images, images, 32):
            yield Progress(stage="Finding its preprocessing", fraction=fraction)
            candidate.passes.extend(min(count + 32, images))
        candidate.score = score(candidate.passes, self.any_order, images)

    def _measured_if_close(
        self, challengers: list[Candidate], leader: Candidate, fraction: float
    ) -> Steps[list[Candidate]]:
        """Those that are clearly behind halfway go no further."""
        measured = []
        for each in challengers:
            yield from self._measure(each, fraction, self._count // 2)
            if each.score and self._surplus(each, leader) > -_TIE:
                yield from self._measure(each, fraction, self._count)
                measured.append(each)
        return [each for each in measured if each.score]

    def _challengers(self, leader: Candidate, settled: set[str]) -> Iterator[Candidate]:
        family = leader.family
        choices = self.choices.options[family]
        moves = [{name: label} for name in (*family.choices, SCALE) if name not in settled for label in choices[name]]
        others = [self.candidate(family, leader.picks | move) for move in moves]
        others += [self.candidate(other, leader.picks) for other in self.families if other is not family]
        met = {each.passes for each in self.finalists}
        yield from {each.passes: each for each in others if each.passes not in met}.values()

    def _screened(self, leader: Candidate, challengers: list[Candidate]) -> Steps[list[Candidate]]:
        margins = self._margins(leader.passes, leader)
        hardest = margins.argsort()[: min(_MOST_HARD_IMAGES, max(_GLANCE, self._count // 4))]
        hard_images = self.sample.only(hardest)
        free = []
        promise = {}
        for each in challengers:
            yield Progress(stage="Finding its preprocessing", fraction=0.5)
            passes = each.passes
            is_rare = each.prior - leader.prior >= RARE
            shares_features = isinstance(passes, HeadPasses) and passes.body.images >= self._count
            if shares_features or (self._is_cheap and not is_rare):
                free.append(each)
            elif is_rare or passes.images or each.family is not leader.family:
                standing = self._at_a_glance(each, leader)
                if standing < 0 or (is_rare and standing == 0):
                    continue
                if standing > 0:
                    promise[each] = math.inf
            if each not in free and each not in promise:
                hard = ForwardPasses(passes.family, passes.layers, passes.view, passes.transform, hard_images)
                hard.extend(len(hardest))
                if not hard.failed:
                    scale = margins.abs().mean()
                    lead = _lead(_losses(self._margins(hard, leader), scale), _losses(margins[hardest], scale))
                    promise[each] = lead - _lead_needed(each, leader)
        promising = sorted((each for each in promise if promise[each] > 0), key=lambda each: -promise[each])
        return free + promising[:_MOST_IN_A_FINAL]

    def _at_a_glance(self, challenger: Candidate, leader: Candidate) -> int:
        """1 if it is clearly better on the first few images, -1 if clearly worse, and otherwise 0."""
        count = min(max(_GLANCE, challenger.passes.images), self._count)
        challenger.passes.extend(count)
        own, other = (score(each.passes, self.any_order, count) for each in (challenger, leader))
        if own is None or other is None or own.clearly_worse_than(other):
            return -1
        return int(other.clearly_worse_than(own))

    def _margins(self, passes: ForwardPasses, leader: Candidate) -> Tensor:
        assert leader.score
        if class_logits(passes).shape[1] != len(leader.score.order):  # another head of the same file
            own = score(passes, self.any_order, self._count)
            order = own.order if own else None
        else:
            order = leader.score.order
        logits = class_logits(passes, order)[: self._count]
        return -margin(logits, passes.sample.split.labels[: len(logits)].clamp(max=logits.shape[1] - 1))

    def _surplus(self, challenger: Candidate, leader: Candidate) -> float:
        """By how many standard errors its lead exceeds what it needs."""
        assert challenger.score and leader.score
        count = len(challenger.score.losses)
        own, other = (self._margins(each.passes, leader)[:count] for each in (challenger, leader))
        lead = _lead(_losses(own, own.abs().mean()), _losses(other, other.abs().mean()))
        if challenger.passes.layers == leader.passes.layers and challenger.family is leader.family:
            # Only the pixels differ, so the logits share a scale, and the loss that was trained on counts too.
            lead = (lead + _lead(F.softplus(-own), F.softplus(-other))) / 2
        if challenger.score.mismatch and leader.score.mismatch:
            gain = math.log(leader.score.mismatch / challenger.score.mismatch)
            lead += 4 * math.copysign(max(0.0, abs(gain) - _BATCH_NORM_NOISE), gain)
        return lead - _lead_needed(challenger, leader)


def _losses(margins: Tensor, typical: Tensor) -> Tensor:
    """Training lifts the lowest margins. A closer crop raises all of them, so they count against a typical one."""
    return (-3 * margins / typical.clamp(min=1e-12)).exp().clamp(max=3)


def _lead(losses: Tensor, rival_losses: Tensor) -> float:
    """In standard errors of the paired differences."""
    gains = rival_losses - losses
    return float((gains.mean() / gains.std() * math.sqrt(len(gains))).nan_to_num(0, 0, 0))


def _lead_needed(challenger: Candidate, leader: Candidate) -> float:
    """Less than none, if it is the leader that is unusual."""
    gap = challenger.prior - leader.prior
    fits = {transform.fit for each in (challenger, leader) if (transform := each.passes.transform)}
    least = _LEAD_OF_ANOTHER_FIT if len(fits) > 1 else _LEAD_OF_THE_USUAL
    for_rarity = _LEAD_OF_ANOTHER_FIT + 1.6 * (abs(gap) - 0.5)
    return math.copysign(min(_LEAD_OF_THE_RARE, max(least, for_rarity)), gap)

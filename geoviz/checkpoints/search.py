"""Searching the open choices: race the candidates on more and more images, then try the winner's neighbours."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from geoviz.checkpoints.evidence import VIEWS, Probe, Score, Trial, score
from geoviz.checkpoints.families.family import SIZE, Family, Options, Picks
from geoviz.checkpoints.preprocessing import Scale, input_layers, scale_label, scales
from geoviz.errors import UserError
from geoviz.models.blueprint import Layers, walk

SCALE, VIEW = "normalization", "trained on"
_PRIOR_WEIGHT = 0.04  # A cost of 1 must be repaid by a loss that is 4% lower.
_WORK = 4e10  # multiplications that one finalist may take
_ROUNDS = 6


@dataclass(eq=False)
class Candidate:
    picks: dict[str, str]
    prior: float
    trial: Trial
    score: Score | None = None

    @property
    def family(self) -> Family:
        return self.trial.family

    @property
    def cost(self) -> float:
        return self.score.misfit + _PRIOR_WEIGHT * self.prior if self.score else math.inf


class Search:
    """`fixed` are choices that the user has made, and `scale` their mean and std."""

    def __init__(self, families: list[Family], probe: Probe, fixed: Picks, scale: Scale | None) -> None:
        self.families, self.probe, self.fixed, self.any_order = families, probe, fixed, False
        self.scales: dict[str, Scale] = {}
        self.choices: dict[Family, dict[str, Options]] = {}
        self.inputs: dict[Family, list[dict[str, str]]] = {}  # the normalisations and views worth trying, best first
        self.trials: dict[tuple[Family, Layers, str], Trial] = {}
        self.finalists: list[Candidate] = []
        for family in families:
            options = {scale: 0.0} if scale else scales(family.weights, probe.data, self._channels(family))
            self.scales |= {scale_label(each): each for each in options}
            self.choices[family] = family.choices | {
                SCALE: {scale_label(s): cost for s, cost in options.items()},
                VIEW: VIEWS,
            }
        for name, label in fixed.items():
            known = [option for choices in self.choices.values() for option in choices.get(name, ())]
            if label not in known and families:
                among = ", ".join(list(dict.fromkeys(known or itertools.chain(*self.choices.values())))[:12])
                raise UserError(f"This network can't have '{name}={label}'. Choose from: {among}.")

    def _channels(self, family: Family) -> int:
        return family.channels or self.probe.data.spec.shape[0]

    def candidate(self, family: Family, changes: Picks) -> Candidate:
        choices = self.choices[family]
        picks = {name: min(options, key=options.__getitem__) for name, options in choices.items()}
        picks |= {name: label for name, label in {**changes, **self.fixed}.items() if label in choices.get(name, ())}
        lead = input_layers(picks[SIZE], self.scales[picks[SCALE]], self.probe.data.spec.shape, self._channels(family))
        key = (family, lead + family.build(picks), picks[VIEW])
        prior = family.cost + sum(options[picks[name]] - min(options.values()) for name, options in choices.items())
        return Candidate(picks, prior, self.trials.setdefault(key, Trial(*key, self.probe)))

    def first_race(self, thorough: bool = False) -> Candidate | None:
        entrants = []
        for family in self.families:
            inputs = self._inputs(family, family.starts[0])
            entrants += [self.candidate(family, inputs[0] | start) for start in family.starts]
            others = itertools.product(inputs[1:], family.starts[: 12 if thorough else 2 if family.cost == 0 else 0])
            entrants += [self.candidate(family, scale | start) for scale, start in others]
            if thorough and "layout" in family.choices:
                layouts = itertools.islice(itertools.product(family.choices["layout"], family.choices[SIZE]), 500)
                entrants += [self.candidate(family, inputs[0] | {"layout": a, SIZE: b}) for a, b in layouts]
        return self._race(entrants, stages=2)

    def refine(self, best: Candidate) -> Candidate:
        for _ in range(_ROUNDS):
            winner = self._race([best, *self._neighbours(best)], stages=4) or best
            if winner.trial is best.trial:
                return winner
            best = winner
        return best

    def _neighbours(self, best: Candidate) -> Iterable[Candidate]:
        family, picks = best.family, best.picks
        singles = [{name: label} for name, options in family.choices.items() if name != "layout" for label in options]
        moves = singles + family.joint_moves(picks) + self._inputs(family, picks)
        yield from (self.candidate(family, picks | move) for move in moves)
        for other in (each for each in self.families if each is not family and each.cost < 3):
            yield self.candidate(other, other.starts[0] | picks)

    def _inputs(self, family: Family, picks: Picks) -> list[dict[str, str]]:
        """The first batch norm remembers the inputs, which ranks them for the cost of the layers before it."""
        if family not in self.inputs:
            options = self.choices[family][SCALE]
            ranked = [{SCALE: label} for label in sorted(options, key=options.__getitem__)]
            layers = self.candidate(family, picks).trial.layers
            if self.probe.data.spec.kind == "image" and any(layer.kind == "batch norm" for layer in walk(layers)):
                tries = [scale | {VIEW: view} for scale in ranked for view in VIEWS]
                ranked = sorted(
                    tries, key=lambda each: self._first_mismatch(self.candidate(family, {**picks, **each}))
                )[:6]
                ranked += [each for each in tries if each[VIEW] == "plain images" and each not in ranked]
            self.inputs[family] = ranked
        return self.inputs[family]

    def _first_mismatch(self, candidate: Candidate) -> float:
        whole = candidate.trial
        end = next(
            i for i, layer in enumerate(whole.layers) if any(each.kind == "batch norm" for each in walk((layer,)))
        )
        trial = Trial(whole.family, whole.layers[: end + 1], whole.view, self.probe)
        trial.extend(min(96, self._counts(trial)[1]), 96)
        return (
            math.inf if trial.failed else math.log((trial.mismatch(96) or 0) + 0.005) + _PRIOR_WEIGHT * candidate.prior
        )

    def _counts(self, trial: Trial) -> list[int]:
        """Images for each stage of a race: fewer for a dearer network, whatever the machine."""
        shape, tensors = self.probe.data.spec.shape, trial.family.weights.tensors
        side = next((layer.args[0] for layer in trial.layers if layer.kind == "resize"), shape[-1])
        convs = [value for value in tensors.values() if value.dim() == 4]
        # Roughly: maps have a quarter of the positions for each doubling of the channels.
        work = sum(value.numel() * side**2 * min(1, len(convs[0]) / len(value)) ** 2 for value in convs)
        work = work / (16 if convs and convs[0].shape[-1] >= 7 else 1) + sum(
            value.numel() for value in tensors.values()
        )
        most = int(min(4096, max(128, _WORK / (work + 2e6 if tensors else 2e7))))
        return [max(least, most // part) for least, part in ((16, 64), (32, 16), (64, 4), (128, 1))]

    def _race(self, entrants: list[Candidate], stages: int) -> Candidate | None:
        field = list({each.trial: each for each in sorted(entrants, key=lambda each: -each.prior)}.values())
        for stage, (places, margin) in enumerate([(10, 1.2), (5, 0.6), (3, 0.35), (3, math.inf)][:stages]):
            counts = [self._counts(each.trial) for each in field]
            count = sorted(each[stage] for each in counts)[len(counts) // 2] if counts else 0
            count = max(count, 12 * self.probe.classes * self.any_order)
            for each, own in zip(field, counts, strict=True):
                each.trial.extend(min(count, own[-1]), batch_size=max(8, own[0] * 4))
                each.score = score(each.trial, self.any_order, count)
            field = sorted((each for each in field if each.score), key=lambda each: each.cost)
            # The runner-up stays to the end, since the user is shown it.
            field = field[:2] + [each for each in field[2:places] if each.cost < field[0].cost + margin]
        self.finalists = field
        return field[0] if field else None


def same_function(a: Candidate, b: Candidate) -> bool:
    count = min(a.trial.images, b.trial.images)
    if a.trial.logits is None or b.trial.logits is None or a.trial.layers == b.trial.layers:
        return True
    first, second = a.trial.logits[:count], b.trial.logits[:count]
    return first.shape == second.shape and torch.allclose(first, second, atol=1e-4)

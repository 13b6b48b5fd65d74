"""From a checkpoint and labelled images to a classifier, or to the reason why there is none."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property

from torch import nn

from geoviz.checkpoints import plausibility
from geoviz.checkpoints.bare_weights import BareNetwork, bare_networks, library_matches, why_none_fits
from geoviz.checkpoints.choices import OpenChoices
from geoviz.checkpoints.conclusions import (
    Attempt,
    classifier_for,
    findings_of,
    findings_without_its_data,
    unjudged_findings,
)
from geoviz.checkpoints.contents import EXPORT_TO_ONNX
from geoviz.checkpoints.core_search import CoreSearch
from geoviz.checkpoints.evidence import LabelledImages
from geoviz.checkpoints.families import dense, library, plain, pretrained, residual
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import SIZE, Findings, Hints
from geoviz.checkpoints.reading import Checkpoint
from geoviz.checkpoints.search import Search
from geoviz.checkpoints.units import Weights, weights_in
from geoviz.data.dataset import Dataset
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError, unknown
from geoviz.models.classifier import Classifier
from geoviz.steps import Progress, Steps

VERSION = 3  # Raise it when a file would be read otherwise, so that no stored import or refusal answers for it.
_SURELY_ITS_DATA = 0.85  # accuracy
_RACES = ((False, False), (False, True), (True, False))  # whether thorough, and whether in any order of the classes
# Multiplications, after which no further kind of explanation is tried. Not seconds, so that the answer repeats.
_WORK_BUDGET = 1e12
_THUMBNAIL = 32  # the side at which photographs give their statistics
_USUAL_READING = "so whatever is marked as guessed is only what is usual for such a network"

Outcome = tuple[Classifier | None, Findings]
FamilyFinder = Callable[[Dataset], Iterator[Family]]


def recognise(
    checkpoint: Checkpoint,
    data: Dataset | None,
    hints: Hints,
    factory: nn.Module | None = None,
    data_at_hand: Callable[[], list[Dataset]] = list,
) -> Steps[Outcome]:
    """`data` is the user's choice. Without one, those at hand are tried."""
    if hints.arch and (factory or checkpoint.contents.onnx):
        owner = "Your own code (--model)" if factory else "An ONNX file"
        raise UserError(f"{owner} defines its network. Leave out the architecture (--arch).")
    recognition = _Recognition(checkpoint, hints, factory)
    if data is None:
        return (yield from recognition.without_chosen_data(data_at_hand))
    return (yield from recognition.on(data))


class _Recognition:
    """A network is whole if the file or the user defines it, named if a library has it, and otherwise searched for."""

    def __init__(self, checkpoint: Checkpoint, hints: Hints, factory: nn.Module | None) -> None:
        self.checkpoint = checkpoint
        self.hints = hints
        self.factory = factory
        self.sets = _weight_sets(checkpoint, hints, any_tensors=factory is not None)
        self.is_whole = bool(factory or checkpoint.contents.onnx)
        self.is_named = not self.is_whole and any(library_matches(each, hints.arch) for each in self.sets)
        self.attempts: list[Attempt] = []
        if hints.arch and not self.is_named:
            raise UserError(why_none_fits(self.sets[0], hints.arch))

    def on(self, data: Dataset) -> Steps[Outcome]:
        data = self._as_thumbnails(data)
        _check_channels(self.hints, self.sets, [data])
        if not _can_judge(data):
            if not (self.is_named or (self.is_whole and (data.are_photographs or not data.labelled))):
                raise _no_evidence(data)
            return self._usual_reading(data, f"{data.title} has no two labelled classes to try it on")
        sample = LabelledImages(data, self.hints.class_names, chosen=True)
        if not (self.hints.arch or (data.are_photographs and (self.is_whole or self.is_named))):
            yield from self._try_everything([sample])
            return self._outcome([data])
        if OpenChoices(list(self._known_families(data)), data, self.hints).are_settled():
            return self._usual_reading(data, "")
        yield from self._try_known([sample])
        # Somebody may have changed a library's strides, which leaves the shapes as they were.
        if self.attempts and self.attempts[-1].doubt and self._may_be_altered(data):
            yield from self._try_races(self._searches([sample], self._searched_families))
        if self._is_convinced or not self.attempts:
            return self._outcome([data])
        return self._despite_doubt(self.attempts[0], data)

    def without_chosen_data(self, data_at_hand: Callable[[], list[Dataset]]) -> Steps[Outcome]:
        no_data = "It was imported without data to try it on"
        if (self.is_named or self.is_whole) and self.hints.says_how_to_fit:
            return self._usual_reading(None, no_data)
        tried = [self._as_thumbnails(each) for each in data_at_hand() if _can_judge(each)]
        if self.is_named:  # Its passes are dear, and it can do without data.
            outputs = {max(2, network.outputs) for networks in self._networks for network in networks}
            tried = [each for each in tried if len(each.class_names) in outputs]
        _check_channels(self.hints, self.sets, tried)
        yield from self._try_everything([LabelledImages(each, self.hints.class_names) for each in tried])
        if self.is_named and not self._is_convinced:
            return self._usual_reading(None, no_data)
        if all(plausibility.is_no_better_than_guessing(each.best) for each in self.attempts) and not self._is_convinced:
            return None, findings_without_its_data(self.checkpoint, self.sets, tried)
        return self._outcome(tried)

    def _as_thumbnails(self, data: Dataset) -> Dataset:
        """Each reading decodes the photographs in its own way. Until then, they need only their channels."""
        if not data.are_photographs:
            return data
        first_layers = [unit for weights in self.sets[:1] for unit in weights.of_kind("conv") or weights.units]
        inputs = [unit.inputs for unit in first_layers]
        if any(unit.kind == "conv" for unit in first_layers):
            is_grey = 1 in inputs and 3 not in inputs
        else:
            is_grey = bool(inputs) and math.isqrt(max(inputs)) ** 2 == max(inputs)
        side = _THUMBNAIL
        return data.seen_through(ImageTransform(height=side, width=side, channels=1 if is_grey else 3, fit="stretch"))

    @cached_property
    def _networks(self) -> list[list[BareNetwork]]:
        """For each set of weights that a library has a network for."""
        found = [networks for weights in self.sets if (networks := bare_networks(weights, self.hints))]
        if not found:
            raise UserError(next(filter(None, (why_none_fits(each, self.hints.arch) for each in self.sets))))
        return found

    @cached_property
    def _distinct_networks(self) -> list[list[BareNetwork]]:
        return [pretrained.distinct_networks(networks) for networks in self._networks]

    def _known_families(self, data: Dataset | None, only_the_usual: bool = False) -> Iterator[Family]:
        if onnx := self.checkpoint.contents.onnx:
            yield from library.onnx_families(self.checkpoint.tensors["onnx"], onnx, data, self.hints)
        elif self.factory:
            yield library.factory_family(self.factory, self.sets[0], data, self.hints)
        elif only_the_usual:
            yield from pretrained.families(self._networks[0][:1], self._networks[0], data, self.hints)
        else:
            for distinct, networks in zip(self._distinct_networks, self._networks, strict=True):
                yield from pretrained.families(distinct, networks, data, self.hints)

    def _deep_families(self, weights: Weights, data: Dataset) -> list[Family]:
        return [family for kind in (residual, dense) for family in kind.families(weights, data, self.hints)]

    def _searched_families(self, data: Dataset) -> Iterator[Family]:
        for weights in self.sets:
            deep = self._deep_families(weights, data)
            yield from deep
            # A ResNet without shortcut weights also reads as a plain stack, but nobody trains one so deep.
            if not (deep and len(weights.of_kind("conv")) > 16):
                yield from plain.families(weights, data, self.hints)

    def _may_be_altered(self, data: Dataset) -> bool:
        """Whether a library's network is also one that the search can vary."""
        if self.is_whole or self.hints.arch:
            return False
        return any(self._deep_families(weights, data) for weights in self.sets)

    @property
    def _is_convinced(self) -> bool:
        return bool(self.attempts) and not self.attempts[-1].doubt

    def _try_everything(self, samples: list[LabelledImages]) -> Steps[None]:
        """On small images, a ResNet is as often altered as not, so the search comes before the library."""
        if not self.is_named:
            find = self._known_families if self.is_whole else self._searched_families
            yield from self._try_races(self._searches(samples, find))
            return
        small = [each for each in samples if not each.data.are_photographs and self._may_be_altered(each.data)]
        if not self.hints.says_how_to_fit:
            yield from self._try_races(self._searches(small, self._searched_families))
        if not self._is_convinced:
            yield from self._try_known(samples)

    def _searches(self, samples: list[LabelledImages], find: FamilyFinder) -> Iterator[Search]:
        later = []
        for sample in samples:
            if families := list(find(sample.data)):
                search = Search(families, sample, self.hints)
                if _has_other_channels(search):
                    later.append(search)
                else:
                    yield search
        yield from later

    def _try_known(self, samples: list[LabelledImages]) -> Steps[None]:
        for sample in samples:
            if not self._is_convinced and (families := list(self._known_families(sample.data))):
                search = CoreSearch(families, sample, self.hints)
                if best := (yield from search.run()):
                    self._add(Attempt(search, best, plausibility.doubt(best)))

    def _try_races(self, searches: Iterator[Search]) -> Steps[None]:
        """Cheap explanations are tried on all data before dear ones on any, until one convinces or the budget ends."""
        begun: set[Search] = set()
        for (thorough, any_order), entrants in zip(_RACES, itertools.tee(searches, len(_RACES)), strict=True):
            if sum(search.work for search in begun) > _WORK_BUDGET:
                return
            leaders = []
            for search in entrants:
                is_long_shot = _has_other_channels(search) and not search.sample.chosen
                if is_long_shot and (thorough or any_order):
                    continue
                stage = f"Trying networks on {search.sample.data.title}"
                yield Progress(stage=stage, fraction=min(0.9, len(self.attempts) / 6))
                begun.add(search)
                search.any_order = any_order
                leader = search.first_race(thorough)
                if leader and leader.score:
                    if is_long_shot and plausibility.is_no_better_than_guessing(leader):
                        continue
                    if not any_order or (leader.score.learned_order and leader.score.accuracy > 0.4):
                        leaders.append((search, leader))
                    if leader.score.accuracy > _SURELY_ITS_DATA:
                        break
            for search, leader in sorted(leaders, key=lambda each: each[1].cost)[:2]:
                yield Progress(stage="Refining the best candidate", fraction=min(0.9, (len(self.attempts) + 1) / 6))
                best = search.refine(leader)
                self._add(Attempt(search, best, plausibility.doubt(best)))
                if self._is_convinced:
                    return

    def _add(self, attempt: Attempt) -> None:
        self.attempts.append(Attempt(attempt.search, attempt.best, "") if self.hints.trust else attempt)

    def _outcome(self, tried: list[Dataset]) -> Outcome:
        if self._is_convinced:
            return self._accepted(self.attempts[-1], tried)
        nearest = max(self.attempts, key=lambda each: each.best.score.accuracy if each.best.score else 0, default=None)
        return None, findings_of(self.checkpoint, self.sets, nearest, tried)

    def _accepted(self, attempt: Attempt, tried: list[Dataset]) -> Outcome:
        classifier = classifier_for(attempt.search.choices, attempt.best.family, attempt.best.picks, self.hints)
        return classifier, findings_of(self.checkpoint, self.sets, attempt, tried)

    def _despite_doubt(self, attempt: Attempt, data: Dataset) -> Outcome:
        """The network is known, so poor answers are a finding about it or the data, and no reason to refuse it."""
        if plausibility.is_no_better_than_guessing(attempt.best):
            return self._usual_reading(data, f"No reading does much better than guessing on {data.title}")
        classifier, findings = self._accepted(Attempt(attempt.search, attempt.best, ""), [data])
        return classifier, findings.model_copy(update={"caution": f"Check what was guessed: {attempt.doubt}."})

    def _usual_reading(self, data: Dataset | None, why: str) -> Outcome:
        family = next(self._known_families(data, only_the_usual=True), None)
        if family is None:
            raise UserError("These are the weights of a network for images. Choose data (--data) that holds images.")
        choices = OpenChoices([family], data, self.hints)
        *likelier, last = sorted(family.sizes, key=lambda label: family.sizes[label].cost)
        for label in (*likelier, last):
            picks = choices.picks(family, {SIZE: label})
            try:
                classifier = classifier_for(choices, family, picks, self.hints)
                break
            except UserError:
                if label == last:
                    raise
        caution = f"{why}, {_USUAL_READING}." if why and classifier.card.guessed else ""
        return classifier, unjudged_findings(self.checkpoint, self.sets, choices, family, picks, caution)


def _has_other_channels(search: Search) -> bool:
    """Grey images can be repeated for a colour network, but that is the less likely story."""
    return search.families[0].channels not in (None, search.sample.data.spec.shape[0])


def _can_judge(data: Dataset) -> bool:
    return data.labelled and len(data.train.labels.unique()) > 1


def _no_evidence(data: Dataset) -> UserError:
    if data.labelled:
        problem = f"has only one class, {data.class_names[int(data.train.labels[0])]}, on which"
    else:
        problem = "has no labels, and without them"
    return UserError(
        f"{data.title} {problem} a right and a wrong reading of a checkpoint look alike. Inspect it with two or more "
        "labelled classes first; the model that this stores can then be tested on any images."
    )


def _check_channels(hints: Hints, sets: list[Weights], data_sets: list[Dataset]) -> None:
    first_layers = [unit for weights in sets for unit in weights.of_kind("conv")[:1]]
    of_images = [data.spec.shape[0] for data in data_sets] or [3]
    if first_layers and len(data_sets) > 1:  # That some other data at hand has three channels is no excuse.
        of_images = []
    channels = {1, *of_images, *(unit.inputs for unit in first_layers)}
    if any(values and len(values) not in channels for values in (hints.mean, hints.std)):
        counts = " or ".join(map(str, sorted(channels & {1, 3})))
        raise UserError(f"The mean and the std take one number for each of the images' channels: {counts}.")


def _weight_sets(checkpoint: Checkpoint, hints: Hints, any_tensors: bool) -> list[Weights]:
    sets = [each for stored in checkpoint.contents.sets for each in weights_in(stored, checkpoint.weights(stored))]
    for weights in sets:
        if weights.obstacle and not any_tensors:
            raise UserError(weights.obstacle)
    if sets and not any_tensors and not any(each.of_kind("conv", "linear") for each in sets):
        raise UserError(
            "The file holds tensors, but no convolution or linear layer, "
            f"so it is not a classifier that geoviz knows. If it is one, export it with `{EXPORT_TO_ONNX}`."
        )
    if hints.weights is None:
        return sets
    if chosen := [each for each in sets if each.name == hints.weights]:
        return chosen
    raise unknown("weights", hints.weights, (each.name for each in sets))

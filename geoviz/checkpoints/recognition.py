"""From a checkpoint and labelled images to a classifier, or to the reason why there is none."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import nn

from geoviz.checkpoints import plausibility
from geoviz.checkpoints.contents import EXPORT_TO_ONNX
from geoviz.checkpoints.declared import input_sources
from geoviz.checkpoints.evidence import NOISY_VIEWS, LabelledImages
from geoviz.checkpoints.families import dense, library, plain, residual
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import SCALE, SIZE, Findings, Hints, Reading
from geoviz.checkpoints.reading import Checkpoint
from geoviz.checkpoints.search import VIEW, Candidate, Search, same_function, tied
from geoviz.checkpoints.units import Weights, weights_in
from geoviz.data.classes import list_classes
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError, unknown
from geoviz.models.blueprint import Layer, Rebuilt, walk
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.facts import Fact, Source
from geoviz.steps import Progress, Steps

VERSION = 3  # Raise it when a file would be read otherwise, so that no stored import or refusal answers for it.
_SURELY_ITS_DATA = 0.85  # accuracy
_RACES = ((False, False), (False, True), (True, False))  # whether thorough, and whether in any order of the classes
# Multiplications, after which no further kind of explanation is tried. Not seconds, so that the answer repeats.
_WORK_BUDGET = 1e12


@dataclass(frozen=True, eq=False)
class _Attempt:
    search: Search
    best: Candidate
    rival: Candidate | None
    doubt: str


def recognise(
    checkpoint: Checkpoint, data: Dataset | list[Dataset], hints: Hints, factory: nn.Module | None = None
) -> Steps[tuple[Classifier | None, Findings]]:
    """`data` is the user's choice, or a list to try. Cheap explanations are tried on all before dear ones on any."""
    sets = _weight_sets(checkpoint, hints, any_tensors=factory is not None)
    samples = _samples(data, hints)
    data_sets = [sample.data for sample in samples]
    _check_channels(hints, sets, data_sets)
    attempts: list[_Attempt] = []
    for with_torchvision in (False, True):
        find_families = partial(_families, checkpoint, sets, hints, factory, with_torchvision)
        searches = _likeliest_first(_searches(samples, find_families, hints))
        yield from _try_races(searches, hints, attempts)
        if attempts and not attempts[-1].doubt:
            return _classifier(attempts[-1], hints), _findings(checkpoint, sets, attempts[-1], data_sets)
    nearest = max(attempts, key=lambda each: each.best.score.accuracy if each.best.score else 0, default=None)
    return None, _findings(checkpoint, sets, nearest, data_sets)


def _samples(data: Dataset | list[Dataset], hints: Hints) -> list[LabelledImages]:
    if isinstance(data, list):
        return [LabelledImages(each, hints.class_names) for each in data if len(each.train.labels.unique()) > 1]
    if len(present := data.train.labels.unique()) < 2:
        raise UserError(
            f"{data.title} has only one class, {data.class_names[int(present[0])]}, on which a right and a wrong "
            "reading of a checkpoint look alike. Inspect it with two or more classes first; the model that this "
            "stores can then be tested on one."
        )
    return [LabelledImages(data, hints.class_names, chosen=True)]


def _check_channels(hints: Hints, sets: list[Weights], data_sets: list[Dataset]) -> None:
    first_layers = [unit for weights in sets for unit in weights.of_kind("conv")[:1]]
    channels = {1, *(data.spec.shape[0] for data in data_sets), *(unit.inputs for unit in first_layers)}
    if any(values and len(values) not in channels for values in (hints.mean, hints.std)):
        counts = " or ".join(map(str, sorted(channels & {1, 3})))
        raise UserError(f"The mean and the std take one number for each of the images' channels: {counts}.")


def _searches(
    samples: list[LabelledImages], find_families: Callable[[Dataset], Iterator[Family]], hints: Hints
) -> Iterator[Search]:
    for sample in samples:
        if families := list(find_families(sample.data)):
            yield Search(families, sample, hints)


def _try_races(searches: Iterator[Search], hints: Hints, attempts: list[_Attempt]) -> Steps[None]:
    """Adds to `attempts` until one is convincing, or the budget is spent."""
    begun: set[Search] = set()
    for (thorough, any_order), entrants in zip(_RACES, itertools.tee(searches, len(_RACES)), strict=True):
        if sum(search.work for search in begun) > _WORK_BUDGET:
            return
        leaders = []
        for search in entrants:
            stage = f"Trying networks on {search.sample.data.title}"
            yield Progress(stage=stage, fraction=min(0.9, len(attempts) / 6))
            begun.add(search)
            search.any_order = any_order
            leader = search.first_race(thorough)
            if leader and leader.score:
                if not any_order or (leader.score.learned_order and leader.score.accuracy > 0.4):
                    leaders.append((search, leader))
                if leader.score.accuracy > _SURELY_ITS_DATA:
                    break
        for search, leader in sorted(leaders, key=lambda each: each[1].cost)[:2]:
            yield Progress(stage="Refining the best candidate", fraction=min(0.9, (len(attempts) + 1) / 6))
            attempt = _judged(search, search.refine(leader))
            attempts.append(replace(attempt, doubt="") if hints.trust else attempt)
            if not attempts[-1].doubt:
                return


def _likeliest_first(searches: Iterator[Search]) -> Iterator[Search]:
    """Grey images can be repeated for a colour network, but that is the less likely story."""
    later = []
    for search in searches:
        if search.families[0].channels in (None, search.sample.data.spec.shape[0]):
            yield search
        else:
            later.append(search)
    yield from later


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


def _families(
    checkpoint: Checkpoint,
    sets: list[Weights],
    hints: Hints,
    factory: nn.Module | None,
    torchvision: bool,
    data: Dataset,
) -> Iterator[Family]:
    if checkpoint.contents.onnx and not torchvision:
        yield from library.onnx_families(checkpoint.tensors["onnx"], checkpoint.contents.onnx, data, hints.input_size)
    elif factory and sets and not torchvision:
        yield library.factory_family(factory, sets[0], data, hints.input_size)
    for weights in () if factory else sets:
        if torchvision:
            yield from library.torchvision_families(weights, data, hints.input_size)
            continue
        deep = [family for kind in (residual, dense) for family in kind.families(weights, data, hints.input_size)]
        yield from deep
        # A ResNet without shortcut weights also reads as a plain stack, but nobody trains one so deep.
        if not (deep and len(weights.of_kind("conv")) > 16):
            yield from plain.families(weights, data, hints.input_size)


def _judged(search: Search, best: Candidate) -> _Attempt:
    rivals = [each for each in search.finalists if not same_function(best, each)]
    rival = max(rivals, key=lambda each: tied(best, each), default=None)
    return _Attempt(search, best, rival, plausibility.doubt(best, plausibility.nearest_mean_accuracy(search.sample)))


def _classifier(attempt: _Attempt, hints: Hints) -> Classifier:
    """Its outputs are the network's own. They take neither names nor an order from the data."""
    best = attempt.best
    family = best.family
    data = attempt.search.sample.data
    assert best.passes.logits is not None
    layers = best.passes.layers
    outputs = best.passes.logits.shape[1]
    if outputs == 1:
        layers += (Layer("two classes"),)
        outputs = 2
    mean, std = attempt.search.scales[best.picks[SCALE]]
    if data.spec.kind == "image":
        channels = family.channels or data.spec.shape[0]
        mean, std = (values * channels if len(values) == 1 else values for values in (mean, std))
    card = ModelCard(
        arch=family.title,
        spec=data.spec,
        class_names=tuple(map(str, range(outputs))),
        class_names_from=None,
        data=data.name,
        mean=mean,
        std=std,
        sigma=NOISY_VIEWS.get(best.picks[VIEW]),
        sources=_sources(family, data, hints),
    )
    return Classifier(card, Rebuilt(layers, family.weights.tensors, family.core), family.core_spec).eval()


def _sources(family: Family, data: Dataset, hints: Hints) -> dict[Fact, Source]:
    is_onnx = family.core_spec is not None and family.core_spec.library == "onnx"
    open_choices = {name for name, options in family.choices.items() if len(options) > 1} - {SIZE}
    network: Source = "guessed"
    if is_onnx:
        network = "read"
    elif family.certain or (open_choices and open_choices <= hints.choices.keys()):
        network = "declared"
    if data.spec.kind != "image":
        return {"network": network}
    stated: list[Fact] = []
    if is_onnx and len(family.sizes) == 1:
        stated.append("resize")
    if family.weights.scale:
        stated.append("normalization")
    return {"network": network, **input_sources(hints, stated, photographs=False)}


def _reading(candidate: Candidate | None) -> Reading | None:
    if not (candidate and (score := candidate.score)):
        return None
    measured = {"accuracy": score.accuracy, "loss": float(score.losses.mean()), "images": len(score.losses)}
    return Reading(architecture=candidate.family.title, picks=candidate.picks, norm_mismatch=score.mismatch, **measured)


def _findings(checkpoint: Checkpoint, sets: list[Weights], attempt: _Attempt | None, tried: list[Dataset]) -> Findings:
    used = attempt.best.family.weights if attempt else next(iter(sets), None)
    findings = Findings(
        file_format=checkpoint.contents.format,
        tensors=[(key, tuple(value.shape)) for key, value in (used.tensors if used else {}).items()],
        weights=[each.name for each in sorted(sets, key=lambda each: each is not used)],
    )
    if attempt is None:
        return findings.model_copy(update={"doubt": _refusal(checkpoint, sets, None, tried)})
    best = attempt.best
    rival = attempt.rival
    choices = attempt.search.choices[best.family]
    options = {name: sorted(costs, key=costs.__getitem__)[:30] for name, costs in choices.items()}
    if not any(layer.kind in ("average to", "maximum to") for layer in best.passes.layers):
        options.pop("last pooling", None)
    findings = findings.model_copy(
        update={
            "best": _reading(best),
            "runner_up": _reading(rival),
            "data": attempt.search.sample.data.name,
            "options": options,
            "layers": list(best.passes.layers),
        }
    )
    if attempt.doubt:
        return findings.model_copy(update={"doubt": _refusal(checkpoint, sets, attempt, tried)})
    conclusions: dict[str, Any] = {"notes": _notes(checkpoint, sets, attempt)}
    if rival and rival.picks != best.picks and tied(best, rival):
        conclusions["tie"] = True
        if plausibility.differ_in_robustness(best, rival):
            conclusions["question"] = f"{findings.tie_text()} They differ in robustness. Which reading is right?"
        if best.score and rival.score and best.has_little_evidence and best.score.accuracy != rival.score.accuracy:
            conclusions["question"] = f"{findings.tie_text()} Which reading is right?"
    if best.has_little_evidence:
        conclusions["caution"] = _caution(best)
    return findings.model_copy(update=conclusions)


def _caution(best: Candidate) -> str:
    images = len(best.passes.sample.split)
    if not best.family.certain:
        return (
            f"The file holds only weights, so the rest of the network was guessed from {images:,} images. On so few, a "
            "wrong guess can fit as well. To be sure, review how it was read, give 1,000 images or more, or export the "
            "model to ONNX."
        )
    return ""


def _refusal(checkpoint: Checkpoint, sets: list[Weights], attempt: _Attempt | None, tried: list[Dataset]) -> str:
    last_layers = [unit for weights in sets[:1] for unit in weights.of_kind("conv", "linear")[-1:]]
    if len(tried) == 1 and last_layers and max(2, last_layers[0].outputs) < len(tried[0].class_names):
        names = tried[0].class_names
        cause = (
            f"its last layer has {last_layers[0].outputs:,} outputs, but {tried[0].title} has {len(names):,} "
            f"classes ({list_classes(names)})"
        )
    elif attempt:
        cause = attempt.doubt
    else:
        cause = f"its layers make no classifier that geoviz knows for {', '.join(data.title for data in tried)}"
    sentences = [
        f"The network can't be worked out: {cause}.",
        "If it was trained on other data, choose or upload that.",
    ]
    if attempt:
        sentences.append("If you know better, correct the candidate, or trust it.")
    if not checkpoint.contents.onnx:
        sentences.append(f"Otherwise, export it to ONNX: {EXPORT_TO_ONNX}")
    return " ".join(sentences)


def _final_softmax(checkpoint: Checkpoint, weights: Weights) -> str:
    if checkpoint.contents.onnx:
        return checkpoint.contents.onnx.head
    if weights.mentions("log_?softmax"):
        return "log-softmax"
    return "softmax" if weights.mentions("softmax") else ""


def _notes(checkpoint: Checkpoint, sets: list[Weights], attempt: _Attempt) -> list[str]:
    best = attempt.best
    weights = best.family.weights
    sample = attempt.search.sample
    assert best.score
    notes = []
    if head := _final_softmax(checkpoint, weights):
        notes.append(f"It ends in a {head}, which changes no prediction. The attacks use the logits before it.")
    if weights.scale_keys and sample.data.spec.kind == "image":
        notes.append(f"The file stores its mean and std, as {' and '.join(weights.scale_keys[:2])}.")
    if best.score.learned_order:
        notes.append("The readings' accuracies are with its classes in the order that fits best. Nothing else is.")
    if len(sets) > 1:
        notes.append(
            f"The file has several sets of weights. '{weights.name}' fits best, and is the one used (--weights)."
        )
    used = {layer.name for layer in walk(best.passes.layers)}
    unused = [unit.name for unit in weights.units if unit.name not in used] + weights.strays
    if unused and not best.family.core:
        notes.append(
            f"The rebuilt network doesn't use {', '.join(unused[:6])}. Check that the original doesn't either."
        )
    is_strong = plausibility.is_strong(best.score.accuracy, plausibility.nearest_mean_accuracy(sample))
    if not (is_strong or best.family.certain):
        notes.append("Its accuracy doesn't prove the rebuild right. If you know it to be higher, correct the rebuild.")
    if sample.data.undivided:
        notes.append("The data has no training part, so the network was worked out on the images that it is tested on.")
    return notes

"""From a checkpoint and labelled images to a classifier, or to the reason why there is none."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch import nn

from geoviz.checkpoints import conviction
from geoviz.checkpoints.contents import EXPORT_TO_ONNX
from geoviz.checkpoints.evidence import Probe
from geoviz.checkpoints.families import dense, library, plain, residual
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import Findings, Hints, Reading
from geoviz.checkpoints.reading import Checkpoint
from geoviz.checkpoints.search import SCALE, VIEW, Candidate, Search, same_function, tied
from geoviz.checkpoints.units import Weights, weights_in
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError, unknown
from geoviz.models.blueprint import Layer, Rebuilt, walk
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.steps import Progress, Steps

_SURELY_ITS_DATA = 0.85  # accuracy
_RACES = ((False, False), (False, True), (True, False))  # whether thorough, and whether in any order of the classes
_PATIENCE_SECONDS = 40  # After this, no further kind of explanation is tried.


@dataclass(frozen=True, eq=False)
class _Attempt:
    search: Search
    best: Candidate
    rival: Candidate | None
    doubt: str


def recognise(
    checkpoint: Checkpoint, data_sets: list[Dataset], hints: Hints, factory: nn.Module | None = None
) -> Steps[tuple[Classifier | None, Findings]]:
    """Cheap explanations are tried on every data set before dear ones on any."""
    sets = _weight_sets(checkpoint, hints, any_tensors=factory is not None)
    scale = (hints.mean or (0.0,), hints.std or (1.0,)) if hints.mean or hints.std else None
    channels = {
        1,
        *(data.spec.shape[0] for data in data_sets),
        *(u.inputs for w in sets for u in w.of_kind("conv")[:1]),
    }
    if scale and not set(map(len, scale)) <= channels:
        counts = " or ".join(map(str, sorted(channels & {1, 3})))
        raise UserError(f"The mean and the std take one number for each of the images' channels: {counts}.")
    attempts, probes = list[_Attempt](), [Probe(data) for data in data_sets]
    for with_torchvision in (False, True):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        candidates = ((list(_families(checkpoint, sets, p.data, hints, factory, with_torchvision)), p) for p in probes)
        made = _likeliest_first(Search(each, probe, hints.choices, scale) for each, probe in candidates if each)
        for (thorough, any_order), searches in zip(_RACES, itertools.tee(made, len(_RACES)), strict=True):
            leaders = []
            for search in searches if time.monotonic() < deadline else ():
                yield Progress(
                    stage=f"Trying networks on {search.probe.data.title}", fraction=min(0.9, len(attempts) / 6)
                )
                search.any_order = any_order
                leaders += [(search, leader)] if (leader := search.first_race(thorough)) else []
                if leader and leader.score and leader.score.accuracy > _SURELY_ITS_DATA:
                    break
            for search, leader in sorted(leaders, key=lambda each: each[1].cost)[:2]:
                if any_order and not (_permuted(leader) and leader.score and leader.score.accuracy > 0.4):
                    continue
                yield Progress(stage="Refining the best candidate", fraction=min(0.9, (len(attempts) + 1) / 6))
                attempts.append(_judged(search, search.refine(leader)))
                if hints.trust:
                    attempts[-1] = replace(attempts[-1], doubt="")
                if not attempts[-1].doubt:
                    return _classifier(attempts[-1]), _findings(checkpoint, sets, attempts[-1], data_sets)
    nearest = max(attempts, key=lambda each: each.best.score.accuracy if each.best.score else 0, default=None)
    return None, _findings(checkpoint, sets, nearest, data_sets)


def _likeliest_first(searches: Iterator[Search]) -> Iterator[Search]:
    """Grey images can be repeated for a colour network, but that is the less likely story."""
    later = []
    for search in searches:
        if search.families[0].channels in (None, search.probe.data.spec.shape[0]):
            yield search
        else:
            later.append(search)
    yield from later


def _weight_sets(checkpoint: Checkpoint, hints: Hints, any_tensors: bool) -> list[Weights]:
    sets = [each for stored in checkpoint.contents.sets for each in weights_in(stored, checkpoint.weights(stored))]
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
    data: Dataset,
    hints: Hints,
    factory: nn.Module | None,
    torchvision: bool,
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
    return _Attempt(search, best, rival, conviction.doubt(best, conviction.yardstick(search.probe)))


def _classifier(attempt: _Attempt) -> Classifier:
    best, data = attempt.best, attempt.search.probe.data
    assert best.score and best.trial.logits is not None
    outputs, layers, family = best.trial.logits.shape[1], best.trial.layers, best.family
    layers += (Layer("two classes"),) * (outputs == 1) + (Layer("class order", best.score.order or ()),) * _permuted(
        best
    )
    names = (*data.class_names, *(f"output {i}" for i in range(len(data.class_names), outputs)))
    (mean, std), view = attempt.search.scales[best.picks[SCALE]], best.picks[VIEW]
    channels = family.channels or data.spec.shape[0]
    mean, std = (
        values * channels if len(values) == 1 and data.spec.kind == "image" else values for values in (mean, std)
    )
    sigma = float(view.split()[1]) if view.startswith("noise") else None
    card = ModelCard(
        arch=family.title, spec=data.spec, class_names=names, data=data.name, mean=mean, std=std, sigma=sigma
    )
    return Classifier(card, Rebuilt(layers, family.weights.tensors, family.core), family.core_spec).eval()


def _permuted(candidate: Candidate) -> bool:
    order = candidate.score and candidate.score.order
    return bool(order) and order != tuple(range(len(order or ())))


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
    if attempt:
        search, best, rival = attempt.search, attempt.best, attempt.rival
        options = {name: sorted(each, key=each.__getitem__)[:30] for name, each in search.choices[best.family].items()}
        if not any(layer.kind.endswith(" to") for layer in best.trial.layers):
            options.pop("last pooling", None)
        tie = bool(rival and not attempt.doubt and rival.picks != best.picks and tied(best, rival))
        found = {"best": _reading(best), "runner_up": _reading(rival), "data": search.probe.data.name, "tie": tie}
        findings = findings.model_copy(update=found | {"options": options, "layers": list(best.trial.layers)})
        if not attempt.doubt:
            asks = rival and tie and conviction.differ_in_robustness(best, rival)
            question = f"{findings.tie_text()} They differ in robustness. Which is right?"
            return findings.model_copy(
                update={"notes": _notes(checkpoint, sets, attempt), "question": question * bool(asks)}
            )
    titles = ", ".join(data.title for data in tried)
    cause = attempt.doubt if attempt else f"its layers make no classifier that geoviz knows for {titles}"
    doubt = (
        f"The network can't be worked out: {cause}. If it was trained on other data, choose or upload that. "
        + "If you know better, correct the candidate, or trust it. " * bool(attempt)
        + f"Otherwise, export it to ONNX: {EXPORT_TO_ONNX}" * (not checkpoint.contents.onnx)
    )
    return findings.model_copy(update={"doubt": doubt})


def _notes(checkpoint: Checkpoint, sets: list[Weights], attempt: _Attempt) -> list[str]:
    best, data, notes = attempt.best, attempt.search.probe.data, []
    weights, onnx = best.family.weights, checkpoint.contents.onnx
    head = (
        onnx.head
        if onnx
        else "log-softmax"
        if weights.mentions("log_?softmax")
        else "softmax" * weights.mentions("softmax")
    )
    if head:
        notes.append(f"It ends in a {head}, which changes no prediction. The attacks use the logits before it.")
    if _permuted(best) and best.score and best.score.order:
        pairs = itertools.islice(zip(data.class_names, best.score.order, strict=False), 20)
        notes.append(f"Its classes are in another order: {', '.join(f'{name} is output {i}' for name, i in pairs)}.")
    if len(sets) > 1:
        notes.append(
            f"The file has several sets of weights. '{weights.name}' fits best, and is the one used (--weights)."
        )
    named = {layer.name for layer in walk(best.trial.layers)}
    if not best.family.core and (
        unused := [unit.name for unit in weights.units if unit.name not in named] + weights.strays
    ):
        notes.append(
            f"The rebuilt network doesn't use {', '.join(unused[:6])}. Check that the original doesn't either."
        )
    if (
        best.score
        and not best.family.certain
        and not conviction.is_strong(best.score.accuracy, conviction.yardstick(attempt.search.probe))
    ):
        notes.append("Its accuracy is modest. If you know it to be higher, the rebuild is wrong: correct it.")
    if data.undivided:
        notes.append("The data has no training part, so the network was worked out on the images that it is tested on.")
    return notes

"""What recognition hands back: the classifier, and the findings about how its file was read."""

from dataclasses import dataclass
from typing import Any

import torch

from geoviz.checkpoints import plausibility
from geoviz.checkpoints.choices import OpenChoices
from geoviz.checkpoints.contents import EXPORT_TO_ONNX
from geoviz.checkpoints.declared import input_sources
from geoviz.checkpoints.evidence import MISFITS, NOISY_VIEWS, class_logits
from geoviz.checkpoints.families.family import Family
from geoviz.checkpoints.findings import SCALE, SIZE, VIEW, Findings, Hints, Reading
from geoviz.checkpoints.reading import Checkpoint
from geoviz.checkpoints.search import Candidate, Search
from geoviz.checkpoints.units import Weights
from geoviz.data.classes import list_classes
from geoviz.data.dataset import Dataset, InputSpec
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import share
from geoviz.models.blueprint import Layer, Rebuilt, run_layers, walk
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.facts import Fact, Source
from geoviz.wording import listed

_FEWEST_TEST_IMAGES = 48
_OTHER_ACCURACY = 0.02  # Two readings that differ by more are worth a question.


@dataclass(frozen=True, eq=False)
class Attempt:
    search: Search
    best: Candidate
    doubt: str


def classifier_for(choices: OpenChoices, family: Family, picks: dict[str, str], hints: Hints) -> Classifier:
    """Its outputs are the network's own. They take neither names nor an order from the data."""
    data = choices.data
    layers = choices.layers(family, picks)
    transform = family.sizes[picks[SIZE]].decoding
    if transform:
        spec = InputSpec.of_shape((transform.channels, transform.height, transform.width))
    else:
        assert data
        spec = data.spec
    try:
        with torch.no_grad():
            logits = run_layers(layers, family.weights.tensors, family.core, torch.zeros(2, *spec.shape))
    except MISFITS:
        raise UserError(
            f"{family.title} can't take an image that is {picks[SIZE]}. Declare its own size (--input-size)."
        ) from None
    outputs = logits.flatten(1).shape[1]
    if outputs == 1:
        layers += (Layer("two classes"),)
        outputs = 2
    mean, std = choices.scales[picks[SCALE]]
    if spec.kind == "image":
        mean, std = (values * choices.channels(family) if len(values) == 1 else values for values in (mean, std))
    card = ModelCard(
        arch=family.title,
        spec=spec,
        class_names=tuple(map(str, range(outputs))),
        class_names_from=None,
        data=data.name if data else "",
        mean=mean,
        std=std,
        sigma=NOISY_VIEWS.get(picks[VIEW]),
        transform=transform,
        sources=_sources(family, spec, hints, photographs=transform is not None),
    )
    return Classifier(card, Rebuilt(layers, family.weights.tensors, family.core), family.core_spec).eval()


def _sources(family: Family, spec: InputSpec, hints: Hints, photographs: bool) -> dict[Fact, Source]:
    open_choices = {name for name, options in family.choices.items() if len(options) > 1} - {SIZE}
    is_named = family.certain or hints.arch or (open_choices and not family.core)
    network: Source = "guessed"
    if family.is_onnx:
        network = "read"
    elif is_named and open_choices <= hints.choices.keys():
        network = "declared"
    if spec.kind != "image":
        return {"network": network}
    stated: list[Fact] = []
    if family.is_onnx and len({size.side for size in family.sizes.values()}) == 1:
        stated.append("resize")
    if family.weights.scale:
        stated.append("normalization")
    return {"network": network, **input_sources(hints, stated, photographs)}


def _about_the_file(checkpoint: Checkpoint, sets: list[Weights], used: Weights | None) -> Findings:
    return Findings(
        file_format=checkpoint.contents.format,
        tensors=[(key, tuple(value.shape)) for key, value in (used.tensors if used else {}).items()],
        weights=[each.name for each in sorted(sets, key=lambda each: used is None or each.name != used.name)],
    )


def _about_a_reading(choices: OpenChoices, family: Family, picks: dict[str, str]) -> dict[str, Any]:
    layers = choices.layers(family, picks)
    options = {name: sorted(costs, key=costs.__getitem__)[:30] for name, costs in choices.options[family].items()}
    if not any(layer.kind in ("average to", "maximum to") for layer in layers):
        options.pop("last pooling", None)
    return {
        "data": choices.data.name if choices.data else "",
        "picks": picks,
        "options": options,
        "layers": list(layers),
        "same_shapes": family.same_shapes,
    }


def unjudged_findings(
    checkpoint: Checkpoint, sets: list[Weights], choices: OpenChoices, family: Family, picks: dict[str, str], why: str
) -> Findings:
    """Of the usual reading, where no images could speak for it. `why` is the caution that every result repeats."""
    notes = _notes_on_the_file(checkpoint, sets, family, judged=False)
    conclusions = _about_a_reading(choices, family, picks) | {"notes": notes, "caution": why}
    return _about_the_file(checkpoint, sets, family.weights).model_copy(update=conclusions)


def findings_of(checkpoint: Checkpoint, sets: list[Weights], attempt: Attempt | None, tried: list[Dataset]) -> Findings:
    if attempt is None:
        findings = _about_the_file(checkpoint, sets, next(iter(sets), None))
        return findings.model_copy(update={"doubt": _refusal(checkpoint, sets, None, tried)})
    best = attempt.best
    rival, is_tie = attempt.search.runner_up(best)
    readings = {"best": _reading(best), "runner_up": _reading(rival)}
    findings = _about_the_file(checkpoint, sets, best.family.weights).model_copy(
        update=readings | _about_a_reading(attempt.search.choices, best.family, best.picks)
    )
    if attempt.doubt:
        return findings.model_copy(update={"doubt": _refusal(checkpoint, sets, attempt, tried)})
    findings = findings.model_copy(update={"notes": _notes(checkpoint, sets, attempt), "caution": _caution(best)})
    if rival and is_tie and findings.differences():
        return _with_tie(findings, attempt.search, best, rival)
    return findings


def findings_without_its_data(checkpoint: Checkpoint, sets: list[Weights], tried: list[Dataset]) -> Findings:
    """No data was chosen, and on what is at hand no reading beats guessing. So there is no candidate to offer."""
    first_layers = [unit for weights in sets[:1] for unit in weights.of_kind("conv")[:1]]
    images = "colour images" if first_layers and first_layers[0].inputs == 3 else "examples"
    doubt = (
        f"The network can't be worked out without labelled {images} of the kind that it was trained on. Choose or "
        f"upload them (--data). On {', '.join(data.title for data in tried)}, no reading of it beats guessing."
    )
    if not checkpoint.contents.onnx:
        doubt += f" If its own data doesn't help, export it to ONNX: {EXPORT_TO_ONNX}"
    return _about_the_file(checkpoint, sets, next(iter(sets), None)).model_copy(update={"doubt": doubt})


def _with_tie(findings: Findings, search: Search, best: Candidate, rival: Candidate) -> Findings:
    assert findings.best and findings.runner_up
    test = best.passes.sample.test_images(max(best.passes.images, _FEWEST_TEST_IMAGES))
    accuracies = []
    for each, passes in zip((best, rival), search.passes_on(test, (best, rival)), strict=True):
        assert each.score
        passes.extend(len(test.split))
        if passes.failed:
            return findings
        accuracies.append(share(class_logits(passes, each.score.order).argmax(dim=1) == test.split.labels))
    tested = [
        reading.model_copy(update={"test_accuracy": accuracy, "test_images": len(test.split)})
        for reading, accuracy in zip((findings.best, findings.runner_up), accuracies, strict=True)
    ]
    findings = findings.model_copy(update={"best": tested[0], "runner_up": tested[1], "tie": True})
    gap = abs(accuracies[0] - accuracies[1])
    is_thin = best.has_little_evidence and not best.passes.transform
    only_the_crop_differs = best.passes.transform and findings.differences().keys() == {SIZE}
    question = ""
    if gap > _OTHER_ACCURACY or (gap and is_thin):
        question = f"{findings.tie_text()} Which reading is right?"
    elif not only_the_crop_differs and plausibility.differ_in_robustness(best, rival):
        question = f"{findings.tie_text()} They differ in robustness. Which reading is right?"
    return findings.model_copy(update={"question": question})


def _reading(candidate: Candidate | None) -> Reading | None:
    if not (candidate and (score := candidate.score)):
        return None
    measured = {"accuracy": score.accuracy, "loss": float(score.losses.mean()), "images": len(score.losses)}
    return Reading(architecture=candidate.family.title, picks=candidate.picks, norm_mismatch=score.mismatch, **measured)


def _caution(best: Candidate) -> str:
    images = len(best.passes.sample.split)
    if best.has_little_evidence and not best.family.core:
        return (
            f"The file holds only weights, so the rest of the network was guessed from {images:,} images. On so few, a "
            "wrong guess can fit as well. To be sure, review how it was read, give 1,000 images or more, or export the "
            "model to ONNX."
        )
    return ""


def _refusal(checkpoint: Checkpoint, sets: list[Weights], attempt: Attempt | None, tried: list[Dataset]) -> str:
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


def _notes_on_the_file(checkpoint: Checkpoint, sets: list[Weights], family: Family, judged: bool) -> list[str]:
    weights = family.weights
    notes = []
    if head := _final_softmax(checkpoint, weights):
        notes.append(f"It ends in a {head}, which changes no prediction. The attacks use the logits before it.")
    if weights.scale_keys and weights.scale:
        notes.append(f"The file stores its mean and std, as {' and '.join(weights.scale_keys[:2])}.")
    if len(sets) > 1:
        why = "fits best" if judged else "comes first"
        notes.append(f"The file has several sets of weights. '{weights.name}' {why}, and is the one used (--weights).")
    if others := [name for name in family.same_shapes if name.replace(":", " ") != family.title]:
        notes.append(f"The same shapes fit {listed(others, 6)}. To choose another, name it (--arch).")
    return notes + _note_on_unused(family.unused)


def _note_on_unused(names: list[str]) -> list[str]:
    if not names:
        return []
    return [f"The rebuilt network doesn't use {', '.join(names[:6])}. Check that the original doesn't either."]


def _notes(checkpoint: Checkpoint, sets: list[Weights], attempt: Attempt) -> list[str]:
    best = attempt.best
    family = best.family
    sample = attempt.search.sample
    assert best.score
    notes = _notes_on_the_file(checkpoint, sets, family, judged=True)
    if best.score.learned_order:
        notes.append("The readings' accuracies are with its classes in the order that fits best. Nothing else is.")
    if not family.core:
        used = {layer.name for layer in walk(best.passes.layers)}
        unused = [unit.name for unit in family.weights.units if unit.name not in used]
        notes += _note_on_unused(unused + family.weights.strays)
        if not plausibility.is_strong(best.score.accuracy, plausibility.nearest_mean_accuracy(sample)):
            notes.append("Its accuracy doesn't prove the rebuild right. If you know it to be higher, correct it.")
    if sample.data.undivided:
        notes.append("The data has no training part, so the network was worked out on the images that it is tested on.")
    return notes

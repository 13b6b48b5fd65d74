"""A hardening in words, for a terminal and as JSON."""

import textwrap
from typing import Any

from geoviz.measures.metric_names import labelled_name
from geoviz.reports.comparison import Comparison
from geoviz.reports.hardening import HALVING_LINE, Hardening
from geoviz.reports.hardening_job import ONNX_FILE
from geoviz.steps import duration
from geoviz.training.methods.damage import HELD_OUT_KINDS
from geoviz.views.comparison_outputs import comparison_summary, main_table
from geoviz.views.comparison_words import findings_on
from geoviz.views.model_facts import guessed_text
from geoviz.views.table import Table
from geoviz.views.verdict import NORM_NAMES, size_text
from geoviz.wording import counted

THREATS = {"noise": "Noise, for certificates", "linf": "ℓ∞ attacks", "l2": "ℓ2 attacks", "damage": "Everyday damage"}
_WIDTH = 100
_FEWEST_STEPS = 60


def before_against_after(comparison: Comparison) -> Comparison:
    names = ("original", "hardened")
    models = [model.model_copy(update={"name": name}) for model, name in zip(comparison.models, names, strict=True)]
    return comparison.model_copy(update={"models": models})


def training_text(hardening: Hardening) -> str:
    settings = hardening.settings
    threat = "everyday damage"
    if settings.sigma:
        threat = f"noise of σ = {settings.sigma:g}"
    elif settings.eps:
        threat = f"{NORM_NAMES[settings.against]} attacks of {size_text(settings.against, settings.eps, settings.eps)}"
    text = (
        f"Hardened against {threat} in {duration(hardening.seconds)}: {counted(hardening.steps, 'step')} of "
        f"{hardening.config.method}, in batches from {hardening.training_examples:,} examples."
    )
    if hardening.steps < _FEWEST_STEPS:
        text += " The network can't settle in so few steps, so give it more minutes."
    if settings.against == "damage":
        text += f" The other kinds, which it never saw, are {', '.join(HELD_OUT_KINDS)}."
    for measure in hardening.comparison.measures if hardening.comparison else ():
        if measure["kind"] == "attack":
            text += f" It is tested with the {measure['attack']} attack, of {measure['steps']} steps."
    return text


def outcome_text(comparison: Comparison) -> str:
    metrics = [metric for metric in comparison.metrics if not metric.is_detail]
    found = findings_on(metrics, 0)
    text = f"The hardened model is {found}." if found else "Every difference from the original could be chance."
    gains = [metric.differences[0] for metric in metrics if labelled_name(metric.name) != "clean_accuracy"]
    if all(gain.value <= 0 for gain in gains):
        return f"{text} Nothing was gained, so keep the original, or train longer or against a larger threat."
    if any(gain.is_clear for gain in gains):
        return text
    doubt = " Its gain under the threat could be chance." if found else ""
    return f"{text}{doubt} More test images (--limit) may tell."


def clean_cost_text(comparison: Comparison) -> str:
    """What hardening did to the model on images as they are."""
    for metric in comparison.metrics:
        if labelled_name(metric.name) == "clean_accuracy":
            before, after = (f"{estimate.value:.1%}" for estimate in metric.estimates)
            figure = "agreement with the original" if comparison.taught else "accuracy"
            return f"On clean images, {figure} went from {before} to {after}."
    return ""


def loading_text(hardening: Hardening) -> str:
    """How its owner runs the weights."""
    if hardening.weights_file == ONNX_FILE:
        text = "The ONNX file has your graph with the new weights. It ends at the logits, before any softmax."
    else:
        text = (
            "The weights have your file's keys. Load them with load_state_dict(safetensors.torch.load_file(FILE)). "
            "For a timm or transformers folder, put them there as model.safetensors."
        )
    if hardening.comparison and "network" in hardening.comparison.models[0].card.guessed:
        text += " They were trained in the layers that geoviz guessed, so inspect the original and check those."
    if not hardening.halved:
        return text
    return (
        f"{text} They expect images of half the side, so add the line below just before your network, and after any "
        f"noise. With it you get the figures above. Without it, clean accuracy is {hardening.unhalved_accuracy:.1%}, "
        "and the certificates don't apply."
    )


def hardening_notes(hardening: Hardening) -> list[str]:
    notes = list(hardening.notes)
    if comparison := hardening.comparison:
        original = comparison.models[0]  # The hardened model has its facts and its data.
        notes += filter(None, [guessed_text(original.card), *original.notes])
        if comparison.taught:
            notes.append("There are no labels, so the original is the teacher, and each figure is agreement with it.")
    return notes


def terminal_hardening(hardening: Hardening, with_weights: bool) -> list[str | Table]:
    assert hardening.comparison
    comparison = before_against_after(hardening.comparison)

    def wrapped(text: str) -> str:
        return textwrap.fill(text, _WIDTH, break_on_hyphens=False)

    parts: list[str | Table] = [wrapped(training_text(hardening)), " ", main_table(comparison), " "]
    parts += [wrapped(outcome_text(comparison)), wrapped(clean_cost_text(comparison))]
    if with_weights:
        parts += [wrapped(loading_text(hardening)), f"    {HALVING_LINE}" if hardening.halved else ""]
    return parts


def hardening_summary(hardening: Hardening) -> dict[str, Any]:
    assert hardening.comparison
    comparison = comparison_summary(before_against_after(hardening.comparison))
    return hardening.model_dump(mode="json", exclude={"comparison", "weights_file"}) | {
        "line_to_add": HALVING_LINE if hardening.halved else None,
        "comparison": comparison,
        "guessed": comparison["guessed"],
        "notes": hardening_notes(hardening),
    }

"""A comparison in plain words."""

import string
from collections import Counter
from pathlib import PurePath

from geoviz.measures.metric_names import is_share, labelled_name
from geoviz.measures.metrics import Estimate
from geoviz.reports.comparison import ComparedMetric, Comparison, DifferingImages
from geoviz.smoothing.settings import round_down
from geoviz.views.model_facts import guessed_text
from geoviz.views.verdict import NORM_NAMES, size_text
from geoviz.wording import naming

_LONGEST_TAG = 8


def model_names(comparison: Comparison) -> list[str]:
    """With as few of a file's folders as leave them distinct."""
    full = [model.name for model in comparison.models]
    names = full
    for depth in (2, 1):
        short = ["/".join(PurePath(name).parts[-depth:]) if PurePath(name).is_absolute() else name for name in full]
        if len(set(short)) == len(set(full)):
            names = short
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, start=1)]


def model_tags(comparison: Comparison) -> list[str]:
    """For a caption under a small picture: letters, unless the names are as short."""
    names = model_names(comparison)
    return names if max(map(len, names)) <= _LONGEST_TAG else list(string.ascii_uppercase[: len(names)])


def metric_title(metric: ComparedMetric | DifferingImages) -> str:
    match labelled_name(metric.name):
        case "clean_accuracy":
            return "Clean images"
        case "damage_accuracy":
            return f"Damage: {metric.pick}" if metric.pick else "Everyday damage"
        case "robust_accuracy":
            return f"{NORM_NAMES[metric.pick]} attack of {size_of(metric, metric.eps or 0)}"
        case "smallest_attack":
            return f"Mean smallest {NORM_NAMES[metric.pick]} attack"
        case "certified_accuracy":
            return f"Certified at radius {metric.pick}"
    return "Average certified radius"


def size_of(metric: ComparedMetric | DifferingImages, size: float) -> str:
    if metric.eps is None:
        return f"{round_down(size):g}"
    return size_text(metric.pick, metric.eps, size)


def value_text(metric: ComparedMetric | DifferingImages, value: float) -> str:
    return f"{value:.1%}" if is_share(metric.name) else size_of(metric, value)


def gap_text(metric: ComparedMetric, gap: float) -> str:
    """A share's difference is in points."""
    if is_share(metric.name):
        return f"{100 * gap:+z.1f}"
    size = f"{abs(gap):.3g}" if metric.eps is None else size_of(metric, abs(gap))
    return f"-{size}" if gap < 0 else f"+{size}"


def gap_with_interval(metric: ComparedMetric, gap: Estimate) -> str:
    if gap.interval is None:
        return gap_text(metric, gap.value)
    low, high = (gap_text(metric, end) for end in gap.interval)
    return f"{gap_text(metric, gap.value)} ({low} to {high})"


def protocol_text(comparison: Comparison) -> str:
    sentences = [] if comparison.labelled else ["Without labels, they are shares of answers kept."]
    for measure in comparison.measures:
        if measure["kind"] == "certify":
            sentences.append(f"Certificates are at σ = {measure['sigma']:g}, with n = {measure['n']:,}.")
    return " ".join(sentences)


def conclusion(comparison: Comparison) -> str:
    """One sentence on whether the data can tell the models apart."""
    baseline, *others = model_names(comparison)
    metrics = [metric for metric in comparison.metrics if not metric.is_detail]
    if not metrics:
        return ""
    findings = [findings_on(metrics, place) for place in range(len(others))]
    if not any(findings):
        counts = sorted({metric.images for metric in metrics})
        images = f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}"
        return (
            f"The data can't tell {' or '.join(others)} from {baseline}: on {images} images, every difference could "
            "be chance."
        )
    clauses = [f"{name} is {found or 'not clearly different'}" for name, found in zip(others, findings, strict=True)]
    return f"The data tells them apart: against {baseline}, {'; '.join(clauses)}."


def findings_on(metrics: list[ComparedMetric], place: int) -> str:
    """Such as "better under ℓ∞ attack and worse on clean images"."""
    sides: dict[str, dict[str, None]] = {"better": {}, "worse": {}}
    for metric in metrics:
        difference = metric.differences[place]
        if difference.is_clear:
            sides["better" if difference.value > 0 else "worse"][_circumstance(metric)] = None
    for mixed in [each for each in sides["better"] if each in sides["worse"]]:
        for side in sides:
            sides[side] = {f"{each} in part" if each == mixed else each: None for each in sides[side]}
    return ", but ".join(f"{side} {_joined(list(where))}" for side, where in sides.items() if where)


def _circumstance(metric: ComparedMetric) -> str:
    match labelled_name(metric.name):
        case "clean_accuracy":
            return "on clean images"
        case "damage_accuracy":
            return f"under damage ({metric.pick})" if metric.pick else "under everyday damage"
        case "robust_accuracy" | "smallest_attack":
            return f"under {NORM_NAMES[metric.pick]} attack"
    return "in its certificates"


def _joined(phrases: list[str]) -> str:
    return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def comparison_notes(comparison: Comparison) -> list[str]:
    """What was guessed, assumed or left out, each with the models that it concerns."""
    names = model_names(comparison)
    about: dict[str, list[str]] = {}
    for name, model in zip(names, comparison.models, strict=True):
        for note in filter(None, [guessed_text(model.card), *model.notes]):
            about.setdefault(note, []).append(name)
    notes = [naming(models, note) for note, models in about.items()]
    if comparison.taught:
        notes.append(f"There are no labels, so each figure is agreement with the clean answers of {names[0]}.")
    return notes + list(comparison.notes)

"""The scorecard that a report opens with: a figure for each question that a model's owner has."""

import html
from collections.abc import Sequence

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.measures.attack_curve import AttackCurve
from geoviz.palette import GREEN, GREY, ORANGE, VERMILION
from geoviz.reports.grades import attack_grade, damage_grade, deciding_attack
from geoviz.reports.references import Robustness, measured_references
from geoviz.reports.report import Report
from geoviz.settings import Record
from geoviz.smoothing.settings import round_down
from geoviz.views.model_facts import answer_names
from geoviz.views.style import faded
from geoviz.views.verdict import NORM_NAMES, eps_text
from geoviz.views.wording import wording

_GRADE_COLOURS = {
    "steady": GREEN,
    "robust": GREEN,
    "somewhat sensitive": ORANGE,
    "partly robust": ORANGE,
    "sensitive": VERMILION,
    "fragile": VERMILION,
}


class Score(Record):
    title: str
    figure: str
    meaning: str  # It completes the figure to a phrase.
    grade: str | None = None
    detail: str = ""


def scorecard(report: Report) -> list[Score]:
    scores = [_clean_score(report) if report.labelled else _unlabelled_score(report)]
    if report.card.spec.kind == "image":
        scores.append(_damage_score(report))
    return [*scores, _attack_score(report), _certificate_score(report)]


def _missing(title: str, is_measured: bool = False) -> Score:
    if is_measured:
        return Score(title=title, figure="–", meaning="no answer to lose")
    return Score(title=title, figure="…", meaning="not measured yet")


def _clean_score(report: Report) -> Score:
    title = "As they are"
    clean = report.clean
    if clean is None:
        return _missing(title)
    low, high = wilson_interval(clean.accuracy, clean.images)
    return Score(
        title=title,
        figure=f"{clean.accuracy:.1%}",
        meaning=f"of {clean.images:,} images are classified right",
        detail=f"95% interval {low:.0%} to {high:.0%}.",
    )


def _unlabelled_score(report: Report) -> Score:
    title = "No labels"
    clean = report.clean
    if clean is None:
        return _missing(title)
    _, answer, count = max(clean.confusion, key=lambda cell: cell[2])
    return Score(
        title=title,
        figure=f"{clean.images:,}",
        meaning="images, with its own answers as the reference",
        detail=f"Commonest: {answer_names(report.card.class_names)[answer]}, {count / clean.images:.0%}.",
    )


def _damage_score(report: Report) -> Score:
    title = "Everyday damage"
    survival = report.corruptions.survival if report.corruptions else None
    if survival is None:
        return _missing(title, is_measured=report.corruptions is not None)
    worst, share = min(survival.by_kind.items(), key=lambda each: each[1])
    detail = f"Worst: {worst}, {share:.0%}." if share < 1 else ""
    if others := [each.under_damage for each in _references(report)]:
        detail += f" Well-known models: {min(others):.0%} to {max(others):.0%}."
    return Score(
        title=title,
        grade=damage_grade(report),
        figure=f"{survival.mean:.0%}",
        meaning=wording(report.labelled).survive,
        detail=detail.strip(),
    )


def _attack_score(report: Report) -> Score:
    """Every ordinary model is broken at the usual size. What tells them apart is the size that breaks half."""
    title = "Deliberate attack"
    curve = deciding_attack(report)
    if curve is None:
        return _missing(title, is_measured=bool(report.attacks))
    words = wording(report.labelled)
    grade = attack_grade(report)
    norm = NORM_NAMES[curve.norm]
    usual_size = eps_text(curve, curve.reference_eps)
    if grade == "fragile" and curve.median_distance:
        figure = eps_text(curve, curve.median_distance)
        meaning = f"in {norm} flips half of its {words.answers}"
        kept = round(curve.survival() * curve.right_images)
        detail = f"At the usual {usual_size} it {words.survival.lower()} on {kept} of {curve.right_images}."
        detail += _reference_distances(report, curve)
    else:
        figure = f"{curve.survival():.0%}"
        meaning = f"{words.survive}, at {norm} {usual_size}"
        low, high = wilson_interval(curve.survival(), curve.right_images)
        detail = f"95% interval {low:.0%} to {high:.0%}."
        if curve.median_distance:
            detail += f" Half flip at {eps_text(curve, curve.median_distance)}."
    return Score(title=title, grade=grade, figure=figure, meaning=meaning, detail=detail)


def _reference_distances(report: Report, curve: AttackCurve) -> str:
    distances = [each.median_distance for each in _references(report) if each.median_distance]
    if curve.norm != "linf" or not distances:
        return ""
    return f" Well-known models: {eps_text(curve, min(distances))} to {eps_text(curve, max(distances))}."


def _certificate_score(report: Report) -> Score:
    title = "Certificate"
    smoothed = report.smoothed
    if smoothed is None:
        return _missing(title)
    return Score(
        title=title,
        figure=f"{round_down(smoothed.average_radius):g}",
        meaning="average ℓ2 radius, if it is smoothed",
        detail=f"At σ = {smoothed.sigma:g} it {wording(report.labelled).is_certified} on "
        f"{smoothed.certified_accuracy[0]:.0%} of {smoothed.images} images.",
    )


def _references(report: Report) -> list[Robustness]:
    references = measured_references(report)
    return [model.robustness(report.labelled) for model in references.models] if references else []


def scorecard_html(scores: Sequence[Score]) -> str:
    """In pairs, so that it has four columns or two, and never three."""
    pairs = []
    for first in range(0, len(scores), 2):
        cards = "".join(map(_card, scores[first : first + 2]))
        pairs.append(f'<div style="flex:1 1 380px;min-width:0;display:flex;gap:8px">{cards}</div>')
    return f'<div class="scorecard" style="display:flex;flex-wrap:wrap;gap:8px">{"".join(pairs)}</div>'


def _card(score: Score) -> str:
    colour = _GRADE_COLOURS.get(score.grade or "", GREY)
    box = f"border-top:3px solid {colour};background:{faded(colour, 0.09)};border-radius:6px;padding:8px 10px"
    grade = ""
    if score.grade:
        badge = f"background:{faded(colour, 0.3)};border-radius:4px;padding:1px 6px;font-size:0.8rem;font-weight:600"
        grade = f'<span style="{badge}">{score.grade.capitalize()}</span>'
    return (
        f'<div style="flex:1;min-width:0;{box};line-height:1.25;overflow-wrap:anywhere">'
        f'<div style="font-size:0.85rem;font-weight:600">{html.escape(score.title)}</div>'
        '<div style="display:flex;flex-wrap:wrap;align-items:center;gap:0 8px;margin:2px 0">'
        f'<span style="font-size:1.7rem;font-weight:700">{html.escape(score.figure)}</span>{grade}</div>'
        f'<div style="font-size:0.85rem">{html.escape(score.meaning)}</div>'
        f'<div style="font-size:0.75rem;opacity:0.75;margin-top:4px">{html.escape(score.detail)}</div></div>'
    )

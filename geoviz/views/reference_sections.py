"""A report beside other models: the gallery's on the same images, and well-known and published ones on other data."""

from collections.abc import Iterator

import plotly.graph_objects as go

from geoviz.palette import GREY
from geoviz.reports.references import (
    MeasuredReferences,
    PublishedReferences,
    Robustness,
    measured_references,
    published_references,
)
from geoviz.reports.report import Report
from geoviz.views.section import Section
from geoviz.views.style import axis, figure
from geoviz.views.table import Cell, Table
from geoviz.views.verdict import NORM_NAMES, eps_text
from geoviz.views.wording import wording

THIS_MODEL = "This model"


def reference_sections(report: Report, colour: str) -> Iterator[Section]:
    references = measured_references(report)
    own = _own_robustness(report)
    if references and own:
        yield _measured_section(references, own, report.labelled, colour)
    if published := published_references(report):
        yield _published_section(published, report)
    if report.peers:
        yield _peers_section(report)


def _own_robustness(report: Report) -> Robustness | None:
    curve = report.attack("linf")
    if not (curve and curve.right_images and report.corruptions and report.corruptions.survival):
        return None
    return Robustness(
        under_damage=report.corruptions.survival.mean,
        damaged_images=report.corruptions.images,
        under_attack=curve.survival(),
        median_distance=curve.median_distance,
        attacked_images=curve.right_images,
    )


def _measured_section(references: MeasuredReferences, own: Robustness, labelled: bool, colour: str) -> Section:
    words = wording(labelled)
    models = {THIS_MODEL: own} | {model.name: model.robustness(labelled) for model in references.models}
    columns = [
        "Model",
        f"{words.survival}: damage",
        f"{words.survival}: ℓ∞ {255 * references.eps:g}/255",
        "Half flip at (255ths)",
        "Attacked",
    ]
    rows: list[list[Cell]] = []
    for name, each in models.items():
        distance = _in_255ths(each.median_distance)
        rows.append([name, each.under_damage, each.under_attack, distance, each.attacked_images])
    sample = references.models[0].of_all_answers
    caption = (
        f"How often each {words.survival.lower()} under everyday damage, and the ℓ∞ size that flips half of its "
        f"{words.answers}. More is better. geoviz measured the others too, but on other data: "
        f"{sample.damaged_images} damaged and {sample.attacked_images} attacked {references.data}. "
        "So few leave small gaps to chance, and a model with fewer than their 1,000 classes keeps its answer more "
        "easily."
    )
    table = Table(columns, rows, {columns[1]: ".0%", columns[2]: ".0%", columns[3]: ".2g"})
    return Section("references", "Beside well-known models", caption, _bars(models, colour), table=table)


def _bars(models: dict[str, Robustness], colour: str) -> go.Figure:
    """A row for each model, with damage on the left and attack on the right."""
    shared = {
        "type": "bar",
        "orientation": "h",
        "y": list(models),
        "marker": {"color": [colour if name == THIS_MODEL else GREY for name in models]},
        "hoverinfo": "skip",
    }
    damage = {"x": [each.under_damage for each in models.values()], "texttemplate": "%{x:.0%}"}
    attack = {"x": [_in_255ths(each.median_distance) for each in models.values()], "texttemplate": "%{x:.2g}"}
    return figure(
        [shared | damage, shared | attack | {"xaxis": "x2"}],
        height=70 + 34 * len(models),
        showlegend=False,
        xaxis=axis("Under damage", domain=[0, 0.46], range=[0, 1], showticklabels=False, showgrid=False),
        xaxis2=axis("Half flip at (255ths)", domain=[0.54, 1], showticklabels=False, showgrid=False),
        yaxis={"type": "category", "autorange": "reversed", "automargin": True},
    )


def _in_255ths(distance: float | None) -> float | None:
    return None if distance is None else 255 * distance


def _published_section(published: PublishedReferences, report: Report) -> Section:
    survival = wording(report.labelled).survival
    rows: list[list[Cell]] = []
    curve = report.attack("linf")
    if curve and curve.right_images:
        rows.append([f"{THIS_MODEL} (measured here)", curve.survival(), None, None])
    for model in published.models:
        rows.append([f"{model.network} ({model.authors})", model.robust / model.clean, model.clean, model.robust])
    columns = ["Model", survival, "Clean", "Attacked"]
    caption = (
        "What adversarial training buys, and what it costs. The others' figures are published by "
        f"{published.source}, not measured here: the share of {published.data}'s test images classified correctly, "
        f"clean and under AutoAttack at ℓ∞ {published.eps_in_255ths}/255, and their ratio. They are on other data "
        "than yours, or under another attack."
    )
    table = Table(columns, rows, {survival: ".0%", columns[2]: ".1%", columns[3]: ".1%"})
    return Section("published", "Beside published robust models", caption, table=table)


def _peers_section(report: Report) -> Section:
    attacks = [f"{NORM_NAMES[curve.norm]}, ε = {eps_text(curve, curve.reference_eps)}" for curve in report.attacks]
    columns = ["Model", "Clean", *attacks]
    rows: list[list[Cell]] = [[peer.name, peer.clean, peer.linf, peer.l2] for peer in report.peers]
    table = Table(columns, rows, dict.fromkeys(columns[1:], ".1%"))
    caption = (
        f"How often each {wording(report.labelled).is_right}, on the same images and under the same 20 steps of PGD. "
        "That is a weaker attack than auto, so it flatters every model, and most of all one whose gradients mislead."
    )
    return Section("peers", "Beside the gallery", caption, table=table if report.labelled else table.without("Clean"))

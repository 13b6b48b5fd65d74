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
from geoviz.views.style import axis, figure, line, text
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
        distance = each.median_distance and 255 * each.median_distance
        rows.append([name, each.under_damage, each.under_attack, distance, each.attacked_images])
    sample = references.models[0].of_all_answers
    caption = (
        f"Up and to the right is better. The others were measured by geoviz in the same way, but on other data: "
        f"{sample.damaged_images} damaged and {sample.attacked_images} attacked {references.data}. "
        "Small gaps mean little, and a model with fewer than their 1,000 classes keeps its answer more easily."
    )
    table = Table(columns, rows, {columns[1]: ".0%", columns[2]: ".0%", columns[3]: ".2g"})
    return Section("references", "Beside well-known models", caption, _map(models, labelled, colour), table=table)


def _map(models: dict[str, Robustness], labelled: bool, colour: str) -> go.Figure:
    words = wording(labelled)
    traces = []
    for name, each in models.items():
        if each.median_distance:
            is_own = name == THIS_MODEL
            marker = {"color": colour if is_own else GREY, "size": 15 if is_own else 9}
            label = {"text": [f"<b>{text(name)}</b>" if is_own else text(name)], "textposition": "top center"}
            point = ([255 * each.median_distance], [each.under_damage])
            traces.append(line(*point, name, colour, mode="markers+text", marker=marker, cliponaxis=False, **label))
    widest = max(trace["x"][0] for trace in traces)
    lowest = min(each.under_damage for each in models.values())
    return figure(
        traces,
        height=290,
        showlegend=False,
        xaxis=axis(
            f"ℓ∞ size that flips half of its {words.answers}, in 255ths", range=[0, 1.25 * widest], hoverformat=".2g"
        ),
        yaxis=axis(f"{words.survival} under damage", range=[max(0, lowest - 0.1), 1.05], tickformat=".0%"),
    )


def _published_section(published: PublishedReferences, report: Report) -> Section:
    survival = wording(report.labelled).survival
    rows: list[list[Cell]] = []
    curve = report.attack("linf")
    if curve and curve.right_images:
        rows.append([THIS_MODEL, curve.survival(), None, None, "measured here"])
    for model in published.models:
        rows.append([model.network, model.robust / model.clean, model.clean, model.robust, model.authors])
    columns = ["Model", survival, "Published: clean", "Published: attacked", "By"]
    caption = (
        f"What adversarial training buys, and what it costs. These figures are published by {published.source}, not "
        f"measured here: the share of {published.data}'s test images classified correctly, clean and under AutoAttack "
        f"at ℓ∞ {published.eps_in_255ths}/255, and their ratio. This model's data and attack may differ."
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

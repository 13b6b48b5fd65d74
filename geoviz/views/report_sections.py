"""A report as a list of sections, which the page and the HTML file both show."""

from collections.abc import Iterator
from dataclasses import dataclass

import plotly.graph_objects as go

from geoviz.checkpoints.findings import Findings
from geoviz.reports.report import Report
from geoviz.views import robustness
from geoviz.views.layers import layer_diagram
from geoviz.views.table import Cell, Table
from geoviz.views.verdict import NORM_NAMES, certificate_advice, eps_text


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str  # plain text
    figure: go.Figure | None = None
    html: str = ""
    table: Table | None = None


def network_section(findings: Findings) -> Section:
    if findings.doubt or not findings.best:
        rows: list[list[Cell]] = [[name, " × ".join(map(str, shape))] for name, shape in findings.tensors]
        return Section(
            "tensors", "What the file holds", f"Format: {findings.file_format}.", table=Table(["Tensor", "Shape"], rows)
        )
    differences = "; ".join(f"{name}: {other}" for name, (_, other) in findings.differences().items())
    own = "; ".join(label for label, _ in findings.differences().values())
    readings = [
        (f"Chosen ({own or findings.best.picks['normalization']})", findings.best),
        (f"Runner-up ({differences or 'other weights or layers'})", findings.runner_up),
    ]
    rows = [[name, r.architecture, r.accuracy, r.loss, r.norm_mismatch, r.images] for name, r in readings if r]
    columns = ["Reading", "Network", "Accuracy", "Loss", "Batch-norm mismatch", "Images tried"]
    notes = [f"{findings.best.architecture}, read from {findings.file_format} and tried on {findings.data}."]
    if findings.runner_up and findings.runner_up.loss < findings.best.loss:
        notes.append("The runner-up has the lower loss, but the choice also weighs how usual a design is.")
    text = " ".join(notes + findings.notes)
    table = Table(columns, rows, {"Accuracy": ".1%", "Loss": ".4f", "Batch-norm mismatch": ".4f"})
    table = table if findings.best.norm_mismatch else table.without("Batch-norm mismatch")
    return Section("network", "The network, as worked out", text, html=layer_diagram(findings), table=table)


def sections(report: Report, colour: str) -> Iterator[Section]:
    names = report.card.class_names
    for curve in report.attacks:
        rows: list[list[Cell]] = [[*row] for row in zip(curve.eps, *curve.accuracy.values(), strict=True)]
        yield Section(
            curve.norm,
            f"Accuracy under {NORM_NAMES[curve.norm]} attack",
            f"{curve.images} images, with a 95% band. auto is the worst case of every attack tried; a stronger one may "
            "exist. Below are images and their smallest attacks.",
            figure=robustness.attack_figure(curve, colour, eps_text(curve, curve.reference_eps)),
            html=robustness.examples_html(curve, names, lambda eps, curve=curve: eps_text(curve, eps)),  # type: ignore[misc]
            table=Table(["ε", *curve.accuracy], rows, dict.fromkeys(curve.accuracy, ".1%")),
        )
    if report.clean:
        answers = (*names, "NaN")  # -1 stands for an output that is no number
        commonest_first = sorted(report.clean.confusion, key=lambda cell: -cell[2])
        rows = [[names[label], answers[answer], count] for label, answer, count in commonest_first]
        text = "Counts of test images. Colour marks the mistakes."
        figure = robustness.confusion_figure(report.clean.confusion, names)
        yield Section("confusion", "What it confuses", text, figure, table=Table(["Class", "Answer", "Images"], rows))
    if report.corruptions:
        accuracy = report.corruptions.accuracy
        heads = [f"Severity {level}" for level in range(6)]
        text = (
            f"{report.corruptions.images} images. These corruptions are geoviz's own, in the style of CIFAR-10-C and "
            "ImageNet-C, with strengths that follow the images' size."
        )
        table = Table(["Damage", *heads], [[name, *row] for name, row in accuracy.items()], dict.fromkeys(heads, ".1%"))
        yield Section("corruptions", "Everyday damage", text, robustness.corruption_figure(accuracy), table=table)
    if report.pairs:
        rows = [[*(names[c] for c in pair.classes), pair.worst_loss, pair.worst_t] for pair in report.pairs]
        text = "The peak of the loss on the geodesic between two classes, in pixels. High means confident mistakes."
        figure = robustness.pairs_figure(report.pairs[:8], names, colour)
        yield Section(
            "pairs", "Its weakest class pairs", text, figure, table=Table(["From", "To", "Peak loss", "Worst t"], rows)
        )
    if smoothed := report.smoothed:
        text = f"σ = {smoothed.sigma:g}, n = {smoothed.n:,}, α = {smoothed.alpha:g}, {smoothed.images} images. "
        curve_points = (smoothed.radii, smoothed.certified_accuracy)
        figure = robustness.certified_figure(*curve_points, smoothed.images, smoothed.largest_radius, colour)
        table = Table(
            ["Radius", "Certified"], [[*row] for row in zip(*curve_points, strict=True)], {"Certified": ".1%"}
        )
        yield Section("certificates", "Certificates", text + certificate_advice(report), figure, table=table)
    for kind, statistics in report.others.items():
        rows = [[title, each.value, each.examples] for title, each in statistics.items()]
        formats = {"Value": ".1%"} if all(each.is_share for each in statistics.values()) else {}
        table = Table(["Figure", "Value", "Examples"], rows, formats)
        yield Section(kind, kind.replace("_", " ").capitalize(), "", table=table)
    if report.peers:
        columns = [
            "Model",
            "Clean",
            *(f"{NORM_NAMES[c.norm]}, ε = {eps_text(c, c.reference_eps)}" for c in report.attacks),
        ]
        table = Table(
            columns, [[p.name, p.clean, p.linf, p.l2] for p in report.peers], dict.fromkeys(columns[1:], ".1%")
        )
        yield Section(
            "peers",
            "Beside the gallery",
            "Accuracy on the same images, under the same 20 steps of PGD. That is a weaker attack than auto, so it "
            "flatters every model, and most of all one whose gradients mislead.",
            table=table,
        )

"""A report as a list of sections, which the page and the HTML file both show."""

import html
from collections.abc import Iterator

from geoviz.checkpoints.findings import Findings
from geoviz.measures.attack_curve import AttackCurve
from geoviz.measures.damage import EVERYDAY_SEVERITIES, PICTURED_SEVERITY
from geoviz.reports.report import CertifiedCurve, Clean, Corruptions, Report
from geoviz.views import robustness
from geoviz.views.layers import layer_diagram
from geoviz.views.model_facts import answer_names, facts_table, guessed_text, resize_text
from geoviz.views.reference_sections import reference_sections
from geoviz.views.report_pictures import attack_html, damage_html, seen_html
from geoviz.views.section import Section
from geoviz.views.table import Cell, Table
from geoviz.views.verdict import NORM_NAMES, certificate_advice, eps_text, verdict
from geoviz.views.wording import wording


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
    """Pictures first, and of the charts those that help most to decide."""
    if report.seen:
        yield _seen_section(report)
    if report.corruptions and report.corruptions.pictures:
        yield _damage_pictures_section(report, report.corruptions)
    text = f"Every figure rests on these facts. {guessed_text(report.card)}"
    yield Section("facts", "The model", text.strip(), table=facts_table(report.card), wide=True)
    for curve in report.attacks:
        yield _attack_section(report, curve, colour)
    yield from reference_sections(report, colour)
    if report.corruptions:
        yield _severity_section(report, report.corruptions)
    if report.clean and report.labelled:
        yield _confusion_section(report, report.clean, colour)
    elif report.clean:
        yield _answers_section(report, report.clean, colour)
    if report.pairs:
        yield _pairs_section(report, colour)
    if report.smoothed:
        yield _certificates_section(report, report.smoothed, colour)
    for kind, statistics in report.others.items():
        rows: list[list[Cell]] = [[title, each.value, each.examples] for title, each in statistics.items()]
        formats = {"Value": ".1%"} if all(each.is_share for each in statistics.values()) else {}
        table = Table(["Figure", "Value", "Examples"], rows, formats)
        yield Section(kind, kind.replace("_", " ").capitalize(), "", table=table)
    if lines := verdict(report):
        items = "".join(f"<li>{html.escape(line)}</li>" for line in lines)
        yield Section("words", "In words", "", html=f'<ul style="padding-left:1.2rem">{items}</ul>')


def _seen_section(report: Report) -> Section:
    text = "Some of the images, each with the model's answer."
    if report.card.transform:
        text += f" Resize and crop: {resize_text(report.card)}. Damage and attacks come after that."
    return Section("seen", "As the model sees them", text, html=seen_html(report), wide=True)


def _damage_pictures_section(report: Report, corruptions: Corruptions) -> Section:
    text = (
        f"Each kind at severity {PICTURED_SEVERITY} of 5, on an image whose answer it changed if there is one. The "
        f"share says how often the model {wording(report.labelled).survival.lower()} at severities "
        f"{EVERYDAY_SEVERITIES[0]} to {EVERYDAY_SEVERITIES[-1]}, on {corruptions.images} images."
    )
    if corruptions.survival and corruptions.survival.interval:
        low, high = corruptions.survival.interval
        text += f" Their mean is {corruptions.survival.mean:.0%} (95% interval {low:.0%} to {high:.0%})."
    return Section("damaged", "Everyday damage", text, html=damage_html(report), wide=True)


def _attack_section(report: Report, curve: AttackCurve, colour: str) -> Section:
    words = wording(report.labelled)
    rows: list[list[Cell]] = [[*row] for row in zip(curve.eps, *curve.accuracy.values(), strict=True)]
    return Section(
        curve.norm,
        f"{words.accuracy} under {NORM_NAMES[curve.norm]} attack",
        f"{curve.images} images, with a 95% band. auto is the worst case of every attack tried; a stronger one may "
        "exist. Below are images and their smallest attacks.",
        figure=robustness.attack_figure(curve, colour, eps_text(curve, curve.reference_eps), words.accuracy),
        html=attack_html(report, curve),
        table=Table(["ε", *curve.accuracy], rows, dict.fromkeys(curve.accuracy, ".1%")),
    )


def _severity_section(report: Report, corruptions: Corruptions) -> Section:
    accuracy = corruptions.accuracy
    heads = [f"Severity {level}" for level in range(6)]
    text = (
        f"The percentage of {corruptions.images} images on which it {wording(report.labelled).is_right}. These "
        "corruptions are geoviz's own, in the style of CIFAR-10-C and ImageNet-C, with strengths that follow the "
        "images' size."
    )
    table = Table(["Damage", *heads], [[name, *row] for name, row in accuracy.items()], dict.fromkeys(heads, ".1%"))
    return Section("corruptions", "Damage by severity", text, robustness.corruption_figure(accuracy), table=table)


def _confusion_section(report: Report, clean: Clean, colour: str) -> Section:
    names = answer_names(report.card.class_names)
    commonest_first = sorted(clean.confusion, key=lambda cell: -cell[2])
    mistakes = [
        (f"{names[label]} → {names[answer]}", count) for label, answer, count in commonest_first if label != answer
    ]
    if robustness.fits_a_matrix(clean.confusion) or not mistakes:
        text = "Counts of test images. Colour marks the mistakes."
        figure = robustness.confusion_figure(clean.confusion, names)
    else:
        text = "Its commonest mistakes, as class → answer."
        figure = robustness.bar_figure(mistakes, "Images", colour)
    return Section("confusion", "What it confuses", text, figure, table=confusion_table(report))


def confusion_table(report: Report) -> Table:
    assert report.clean
    names = (*report.card.class_names, "NaN")  # -1 stands for an output that is no number
    commonest_first = sorted(report.clean.confusion, key=lambda cell: -cell[2])
    rows: list[list[Cell]] = [[names[label], names[answer], count] for label, answer, count in commonest_first]
    return Table(["Class", "Answer", "Images"], rows)


def _answers_section(report: Report, clean: Clean, colour: str) -> Section:
    full_names = (*report.card.class_names, "NaN")
    names = answer_names(report.card.class_names)
    commonest_first = sorted(clean.confusion, key=lambda cell: -cell[2])
    figure = robustness.bar_figure([(names[answer], count) for _, answer, count in commonest_first], "Images", colour)
    table = Table(["Answer", "Images"], [[full_names[answer], count] for _, answer, count in commonest_first])
    text = f"Its commonest answers to {clean.images:,} images. If they make no sense, check the model's facts."
    return Section("answers", "What it answers", text, figure, table=table)


def _pairs_section(report: Report, colour: str) -> Section:
    full_names = report.card.class_names
    names = answer_names(report.card.class_names)
    rows: list[list[Cell]] = [
        [*(full_names[c] for c in pair.classes), pair.worst_loss, pair.worst_t] for pair in report.pairs
    ]
    text = "The peak of the loss on the geodesic between two classes, in pixels. High means confident mistakes."
    text += " Compare its pairs with each other: between models, the height says little about robustness."
    bars = [(" – ".join(names[c] for c in pair.classes), pair.worst_loss) for pair in report.pairs]
    table = Table(["From", "To", "Peak loss", "Worst t"], rows)
    return Section(
        "pairs", "Its weakest class pairs", text, robustness.bar_figure(bars, "Peak loss", colour), table=table
    )


def _certificates_section(report: Report, smoothed: CertifiedCurve, colour: str) -> Section:
    title = wording(report.labelled).certified_accuracy
    text = f"σ = {smoothed.sigma:g}, n = {smoothed.n:,}, α = {smoothed.alpha:g}, {smoothed.images} images. "
    rows: list[list[Cell]] = [[*row] for row in zip(smoothed.radii, smoothed.certified_accuracy, strict=True)]
    column = "Certified" if report.labelled else title
    return Section(
        "certificates",
        "Certificates",
        text + certificate_advice(report),
        robustness.certified_figure(smoothed, colour, title),
        table=Table(["Radius", column], rows, {column: ".1%"}),
    )

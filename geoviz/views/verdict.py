"""A report in plain words, and as JSON."""

from typing import Any

from geoviz.checkpoints.findings import Findings
from geoviz.evaluation.accuracy import wilson_interval
from geoviz.measures.attack_curve import AttackCurve
from geoviz.models.class_matching import OTHER_ORDER
from geoviz.reports.report import Report
from geoviz.smoothing.settings import round_down

NORM_NAMES = {"linf": "ℓ∞", "l2": "ℓ2"}


def eps_text(curve: AttackCurve, eps: float) -> str:
    in_bytes = curve.norm == "linf" and curve.reference_eps == 8 / 255
    return f"{255 * eps:.2g}/255" if in_bytes and eps < 0.38 else f"{eps:.3g}"


def headline(report: Report) -> str:
    if not (report.clean and len(report.attacks) == 2):
        return ""
    if any(note.startswith(OTHER_ORDER) for note in report.notes):
        return "Check the class names first: its answers fit another order of the classes better."
    kept = min(curve.at_reference() / max(curve.accuracy["auto"][0], 1e-9) for curve in report.attacks)
    if report.clean.accuracy < 0.5:
        return "Weak: it gets most images wrong with no attack at all."
    if kept < 0.25:
        return "Fragile: small changes break most of its right answers."
    if kept < 0.7:
        return "Partly robust: attacks of the usual size break many of its right answers."
    return "Robust to the attacks tried: most of its right answers survive those of the usual size."


def verdict(report: Report) -> list[str]:
    lines = []
    if clean := report.clean:
        low, high = wilson_interval(clean.accuracy, clean.images)
        lines.append(
            f"It is right on {clean.accuracy:.1%} of {clean.images:,} test images of {report.data_title} "
            f"(95% interval {low:.1%} to {high:.1%})."
        )
    for curve in report.attacks:
        low, high = wilson_interval(curve.at_reference(), curve.images)
        half = ""
        if curve.median_distance:
            size = eps_text(curve, curve.median_distance)
            half = f" Half of its right answers can be flipped by a change of {size} or less."
        lines.append(
            f"Under {NORM_NAMES[curve.norm]} attacks of size {eps_text(curve, curve.reference_eps)}, "
            f"{curve.at_reference():.0%} of {curve.images} images stay right ({low:.0%} to {high:.0%}).{half}"
        )
    if any(curve.masked for curve in report.attacks):
        lines.append(
            "Its gradients mislead: a black-box search broke images that they could not, so FGSM and PGD flatter it."
        )
    if report.corruptions:
        name, accuracy = min(report.corruptions.accuracy.items(), key=lambda each: each[1][-1])
        lines.append(f"Of everyday damage, {name} hurts most: {accuracy[-1]:.0%} stay right at its strongest.")
    if smoothed := report.smoothed:
        lines.append(
            f"Smoothed with noise σ = {smoothed.sigma:g}, it is certified on {smoothed.certified_accuracy[0]:.0%} of "
            f"{smoothed.images} images, with an average ℓ2 radius of {round_down(smoothed.average_radius):g}."
        )
    return lines


def certificate_advice(report: Report) -> str:
    text = (
        "These certificates hold for the smoothed classifier, the majority vote over noisy copies of an image. "
        "They promise nothing about the model on its own."
    )
    if report.card.sigma is None:
        text += (
            " This model shows no sign of training under noise, so σ is the most that it tolerates, and that limits its"
            " radii. For larger ones, train or fine-tune it with Gaussian noise (geoviz train --method gaussian)."
        )
    return text


def summary(report: Report, findings: Findings | None) -> dict[str, Any]:
    sentences = []
    if findings and findings.question:
        sentences.append(findings.question)
    if headline(report):
        sentences.append(headline(report))
    return {
        "architecture": report.card.arch,
        "clean_accuracy": report.clean and report.clean.accuracy,
        "normalization": {"mean": list(report.card.mean), "std": list(report.card.std)},
        "verdict": sentences + verdict(report),
        **report.model_dump(mode="json"),
        "findings": findings and findings.model_dump(mode="json"),
    }

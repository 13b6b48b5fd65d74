"""A report in plain words."""

from collections.abc import Sequence

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.measures.attack_curve import AttackCurve
from geoviz.models.class_matching import OTHER_ORDER
from geoviz.reports.grades import AttackGrade, DamageGrade, attack_grade, damage_grade, deciding_attack
from geoviz.reports.report import CertifiedCurve, Report
from geoviz.settings import command_line
from geoviz.smoothing.settings import round_down
from geoviz.views.wording import wording

NORM_NAMES = {"linf": "ℓ∞", "l2": "ℓ2"}
_SIZES_IN_BYTES = [levels / 255 for levels in (0.5, 1, 2, 3, 4, 6, 8, 12, 16)]
_ATTACK_HEADLINES: dict[AttackGrade, str] = {
    "fragile": "Fragile under attack, as ordinary models are.",
    "partly robust": "Partly robust under attack.",
    "robust": "Robust to the attacks tried.",
}
_DAMAGE_HEADLINES: dict[DamageGrade, str] = {
    "sensitive": "Sensitive to everyday damage.",
    "somewhat sensitive": "Somewhat sensitive to everyday damage.",
    "steady": "Steady under everyday damage.",
}


def eps_text(curve: AttackCurve, eps: float) -> str:
    return size_text(curve.norm, curve.reference_eps, eps)


def size_text(norm: str, reference: float, eps: float) -> str:
    """In 255ths where the size that it is set against is usually written so."""
    in_bytes = norm == "linf" and reference in _SIZES_IN_BYTES
    return f"{255 * eps:.2g}/255" if in_bytes and eps < 0.38 else f"{eps:.3g}"


def headline(report: Report) -> str:
    """As much of it as has been measured."""
    if not report.clean:
        return ""
    if any(note.startswith(OTHER_ORDER) for note in report.notes):
        return "Check the class names first: its answers fit another order of the classes better."
    if report.labelled and report.clean.accuracy < 0.5:
        return "Weak: it gets most images wrong with no attack at all."
    sentences = []
    if under_attack := attack_grade(report):
        sentences.append(_ATTACK_HEADLINES[under_attack])
    if under_damage := damage_grade(report):
        sentences.append(_DAMAGE_HEADLINES[under_damage])
    return " ".join(sentences)


def verdict(report: Report) -> list[str]:
    lines = []
    if report.clean:
        lines.append(_clean_sentence(report))
    lines += [_attack_sentence(curve, report.labelled) for curve in report.attacks]
    if any(curve.masked for curve in report.attacks):
        lines.append(
            "Its gradients mislead: a black-box search broke images that they could not, so FGSM and PGD flatter it."
        )
    if report.corruptions:
        name, accuracy = min(report.corruptions.accuracy.items(), key=lambda each: each[1][-1])
        lines.append(
            f"Of everyday damage at its strongest, {name} hurts most: it {wording(report.labelled).is_right} on "
            f"{accuracy[-1]:.0%} of {report.corruptions.images} images."
        )
    if report.smoothed:
        lines.append(_certificate_sentence(report.smoothed, report.labelled))
    return lines


def _clean_sentence(report: Report) -> str:
    assert report.clean
    images = report.clean.images
    if not report.labelled:
        return (
            f"The {images:,} images of {report.data_title} have no labels, so every figure says whether the model "
            "keeps its answer to the clean image, which may itself be a mistake."
        )
    low, high = wilson_interval(report.clean.accuracy, images)
    return (
        f"It is right on {report.clean.accuracy:.1%} of {images:,} test images of {report.data_title} "
        f"(95% interval {low:.1%} to {high:.1%})."
    )


def _attack_sentence(curve: AttackCurve, labelled: bool) -> str:
    words = wording(labelled)
    low, high = wilson_interval(curve.at_reference(), curve.images)
    sentence = (
        f"Under {NORM_NAMES[curve.norm]} attacks of size {eps_text(curve, curve.reference_eps)}, it {words.is_right} "
        f"on {curve.at_reference():.0%} of {curve.images} images ({low:.0%} to {high:.0%})."
    )
    if curve.median_distance:
        size = eps_text(curve, curve.median_distance)
        sentence += f" Half of its {words.answers} can be flipped by a change of {size} or less."
    return sentence


def _certificate_sentence(smoothed: CertifiedCurve, labelled: bool) -> str:
    return (
        f"Smoothed with noise σ = {smoothed.sigma:g}, it {wording(labelled).is_certified} on "
        f"{smoothed.certified_accuracy[0]:.0%} of {smoothed.images} images, with an average ℓ2 radius of "
        f"{round_down(smoothed.average_radius):g}."
    )


def hardening_advice(report: Report, model: str, flags: Sequence[str]) -> str:
    """The command that mends its worst grade, with everyday damage before attacks, which fewer models face."""
    curve = deciding_attack(report)
    if report.labelled and report.clean and report.clean.accuracy < 0.5:
        return ""  # Its facts or its data are likelier to be at fault.
    if damage_grade(report) not in (None, "steady"):
        against = "damage"
    elif curve and attack_grade(report) != "robust":
        against = curve.norm
    else:
        return ""
    line = command_line("harden", model, *flags, data=report.data, against=against, out="hardened.safetensors")
    return f"To make it more robust: {line}"


def certificate_advice(report: Report) -> str:
    text = (
        "These certificates hold for the smoothed classifier, the majority vote over noisy copies of an image. "
        "They promise nothing about the model on its own."
    )
    if report.card.sigma is None:
        text += (
            " This model shows no sign of training under noise, so σ is the most that it tolerates, and that limits its"
            " radii. For larger ones, fine-tune it against noise: `geoviz harden`, or Harden it on the Inspect page."
        )
    return text

"""A model's grades. Everyday damage and deliberate attack are judged apart, since few models face both."""

from typing import Literal

from geoviz.measures.attack_curve import AttackCurve
from geoviz.reports.report import Report

DamageGrade = Literal["steady", "somewhat sensitive", "sensitive"]
AttackGrade = Literal["robust", "partly robust", "fragile"]

# The least share of the right answers that must survive.
STEADY, SOMEWHAT_SENSITIVE = 0.9, 0.7
ROBUST, PARTLY_ROBUST = 0.7, 0.25


def damage_grade(report: Report) -> DamageGrade | None:
    """None until it is measured, and if there is no right answer to lose."""
    survival = report.corruptions.survival if report.corruptions else None
    if survival is None:
        return None
    # One kind that ruins it would vanish in the mean.
    if survival.mean >= STEADY and min(survival.by_kind.values()) >= SOMEWHAT_SENSITIVE:
        return "steady"
    if survival.mean >= SOMEWHAT_SENSITIVE:
        return "somewhat sensitive"
    return "sensitive"


def deciding_attack(report: Report) -> AttackCurve | None:
    """The curve of the worse norm. Where ℓ∞ alone makes it fragile, that one, as the references are in ℓ∞."""
    curves = [curve for curve in report.attacks if curve.right_images]
    if not curves:
        return None
    if curves[0].survival() < PARTLY_ROBUST:
        return curves[0]
    return min(curves, key=AttackCurve.survival)


def attack_grade(report: Report) -> AttackGrade | None:
    """None until the norms measured so far decide it, and if there is no right answer to lose."""
    curve = deciding_attack(report)
    if curve is None:
        return None
    if curve.survival() < PARTLY_ROBUST:
        return "fragile"
    if not (report.attack("linf") and report.attack("l2")):
        return None
    return "robust" if curve.survival() >= ROBUST else "partly robust"

"""Every kind of measurement, in the order in which sweeps show them."""

from geoviz.measures import accuracy, attack, attack_curve, certificate, class_pairs, damage, deepwdc_suites, geodesic
from geoviz.measures.measure import Measure

KINDS: list[type[Measure]] = [
    accuracy.Accuracy,
    attack.Attack,
    attack_curve.AttackCurves,
    damage.Damage,
    class_pairs.ClassPairs,
    certificate.Certify,
    geodesic.GeodesicLoss,
    deepwdc_suites.Perturbed,
]

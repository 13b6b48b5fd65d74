"""The figures that comparisons and requirements know by name. Each is the mean of a score that every example has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.everyday_damage import kinds_for
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.attack_curve import AttackCurves, survives
from geoviz.measures.certificate import Certify, is_certified
from geoviz.measures.damage import Damage, everyday_share
from geoviz.measures.differences import half_width
from geoviz.measures.measure import Measure
from geoviz.measures.measurement import Measurement
from geoviz.measures.metric_names import is_share, labelled_name, radius_pick, unlabelled_name
from geoviz.measures.prediction import Predict
from geoviz.settings import Record

Scores = NDArray[np.bool_] | NDArray[np.float64]  # hits, or numbers with NaN where an example has none


class Estimate(Record):
    value: float
    interval: tuple[float, float] | None  # 95%, over the examples


@dataclass(frozen=True, eq=False)
class Metric:
    name: str  # such as robust_accuracy. Without labels, "agreement" stands for "accuracy" in it.
    scores: Callable[[Measurement], Scores]
    pick: str = ""  # which of several with that name: a norm, a radius or a kind of damage
    eps: float | None = None
    is_detail: bool = False  # It breaks another one down, so no conclusion rests on it.
    is_paired: bool = True  # False if each model has scores for other examples

    def estimate(self, measurement: Measurement) -> Estimate | None:
        """None if no example has a score."""
        scores = self.scores(measurement)
        if scores.dtype == np.bool_:
            # An attack's summary averages over the draws of a model that adds noise of its own.
            value = measurement.details.get("summary", {}).get(labelled_name(self.name))
            if not isinstance(value, float):
                value = float(scores.mean())
            return Estimate(value=value, interval=wilson_interval(value, len(scores)))
        known = scores[~np.isnan(scores)].astype(np.float64)
        return mean_estimate(known, low=0, high=1 if is_share(self.name) else np.inf) if len(known) else None


def mean_estimate(scores: NDArray[np.float64], low: float, high: float) -> Estimate:
    """With Student's interval, cut to the possible range."""
    mean = float(scores.mean())
    margin = half_width(scores)
    interval = None if margin is None else (max(low, mean - margin), min(high, mean + margin))
    return Estimate(value=mean, interval=interval)


def metrics_of(
    measure: Measure,
    subject: Subject,
    radii: Sequence[float] = (),
    damage_groups: Mapping[str, Sequence[str]] | None = None,
) -> list[Metric]:
    """Known before anything is measured. `radii` are wanted besides a certificate's usual ones, if it reaches them."""
    metrics = []
    match measure:
        case Accuracy() if subject.data.labelled:  # Without labels, every clean answer agrees with itself.
            metrics = [Metric("clean_accuracy", _hits("answer"))]
        case Attack():
            metrics = [Metric("robust_accuracy", _hits("attacked"), pick=measure.norm, eps=measure.eps)]
        case AttackCurves():
            eps = measure.reference_eps(subject)
            metrics = [
                Metric("robust_accuracy", partial(survives, attack="auto", eps=eps), pick=measure.norm, eps=eps),
                Metric("smallest_attack", partial(_smallest_attack, eps=eps), pick=measure.norm, eps=eps),
            ]
        case Damage():
            metrics = _damage_metrics(kinds_for(channels=subject.data.spec.shape[0]), damage_groups or {})
        case Certify():
            metrics = _certificate_metrics(measure, radii)
        case Predict():
            metrics = [Metric("accuracy", _hits("answer")), Metric("abstention_rate", _abstains)]
    if subject.data.labelled:
        return metrics
    return [replace(metric, name=unlabelled_name(metric.name)) for metric in metrics]


def _damage_metrics(kinds: list[str], groups: Mapping[str, Sequence[str]]) -> list[Metric]:
    metrics = [Metric("damage_accuracy", partial(everyday_share, kinds=kinds))]
    for name, members in groups.items():
        if measured := [kind for kind in kinds if kind in members]:
            metrics.append(Metric("damage_accuracy", partial(everyday_share, kinds=measured), pick=name))
    for kind in kinds:
        metrics.append(Metric("damage_accuracy", partial(everyday_share, kinds=[kind]), pick=kind, is_detail=True))
    return [*metrics, Metric("damage_survival", _damage_survival, is_paired=False)]


def _certificate_metrics(measure: Certify, more_radii: Sequence[float]) -> list[Metric]:
    """Stopping early decides the radii that were asked for, and no others."""
    radii = set(measure.table_radii()) if measure.radii else {*measure.table_radii(), *more_radii}
    metrics = [
        Metric("certified_accuracy", partial(is_certified, radius=radius), pick=radius_pick(radius))
        for radius in sorted(radii)
        if radius <= measure.largest_radius
    ]
    if not measure.radii:
        metrics.append(Metric("average_radius", _radius_if_right))
        metrics.append(Metric("abstention_rate", _abstains, is_paired=False))
    return metrics


def _hits(column: str) -> Callable[[Measurement], Scores]:
    return partial(Measurement.is_right, answers=column)


def _abstains(measurement: Measurement) -> Scores:
    return measurement.column("answer") < 0


def _smallest_attack(measurement: Measurement, eps: float) -> Scores:
    """Counted as ε where it is larger or was not found, so that the mean is the area under the curve up to ε."""
    return np.asarray(np.fmin(measurement.column("smallest attack"), eps))


def _damage_survival(measurement: Measurement) -> Scores:
    return np.where(measurement.is_right("answer"), everyday_share(measurement, measurement.details["kinds"]), np.nan)


def _radius_if_right(measurement: Measurement) -> Scores:
    return np.where(measurement.is_right("answer"), measurement.column("radius"), 0)

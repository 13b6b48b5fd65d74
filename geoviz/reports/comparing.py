"""Computing a comparison: each measurement on every model, and the paired differences of their rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack_curve import AttackCurve, AttackCurves
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import Damage, accuracy_by_severity
from geoviz.measures.differences import holm_rejects, mean_test, share_difference_interval, sign_test
from geoviz.measures.measure import Measure, measured
from geoviz.measures.measurement import Measurement
from geoviz.measures.metric_names import is_share, unlabelled_name
from geoviz.measures.metrics import Metric, Scores, mean_estimate, metrics_of
from geoviz.reports.common_ground import on_shared_examples, remarks_on, same_for_all, taught_by_first
from geoviz.reports.comparison import (
    ComparedCurves,
    ComparedMetric,
    ComparedModel,
    Comparison,
    Difference,
    DifferingImages,
)
from geoviz.reports.differing_images import differing_answers, differing_scores
from geoviz.reports.report import CertifiedCurve
from geoviz.steps import Steps, within
from geoviz.store import Store


def compare(
    store: Store,
    subjects: Sequence[Subject],
    measures: Sequence[Measure],
    *,
    teacher: bool = False,
    radii: Sequence[float] = (),
    damage_groups: Mapping[str, Sequence[str]] | None = None,
    keep: Callable[[Comparison], object] = lambda comparison: None,
) -> Steps[Comparison]:
    """Every later model against the first, on the test examples that all of them have.

    With `teacher`, the first model's answers are the reference on unlabelled data. `radii` and `damage_groups` ask for
    further figures. `keep` is given the comparison each time that it grows.
    """
    subjects = on_shared_examples(subjects)
    data = subjects[0].data
    taught = teacher and not data.labelled
    if taught:
        subjects = taught_by_first(subjects)
    measures = [same_for_all(measure, subjects) for measure in measures]
    comparison = Comparison(
        models=[_described(subject) for subject in subjects],
        data=data.name,
        data_title=data.title,
        labelled=data.labelled,
        taught=taught,
        notes=tuple(remarks_on(subjects, measures)),
        measures=[{"kind": measure.kind} | measure.model_dump(mode="json") for measure in measures],
    )
    keep(comparison)
    total = len(subjects) * sum(measure.report_share for measure in measures)
    done = 0.0
    for measure in measures:
        measurements = []
        for number, subject in enumerate(subjects, start=1):
            stage = f"{measure.stage}: model {number} of {len(subjects)}"
            steps = within(measured(store, subject, measure), stage, done / total, measure.report_share / total)
            measurements.append((yield from steps))
            done += measure.report_share
        metrics = shared_metrics(measure, subjects, radii, damage_groups)
        if taught:
            metrics = [replace(metric, name=unlabelled_name(metric.name)) for metric in metrics]
        grown = {
            "metrics": _judged([*comparison.metrics, *(_compared(metric, measurements) for metric in metrics)]),
            "curves": comparison.curves + _curves(measure, measurements),
            "differing": comparison.differing + _differing(measure, metrics, subjects, measurements),
        }
        comparison = comparison.model_copy(update=grown)
        keep(comparison)
    return comparison.model_copy(update={"finished": True})


def shared_metrics(
    measure: Measure,
    subjects: Sequence[Subject],
    radii: Sequence[float] = (),
    damage_groups: Mapping[str, Sequence[str]] | None = None,
) -> list[Metric]:
    """A model that sees in grey is spared the damage to colours, so that is left out for all."""
    fewest_channels = min(subjects, key=lambda subject: subject.data.spec.shape[0] == 3)
    return [metric for metric in metrics_of(measure, fewest_channels, radii, damage_groups) if metric.is_paired]


def _described(subject: Subject) -> ComparedModel:
    card = subject.model.card.model_copy(update={"class_names": subject.data.class_names})
    return ComparedModel(name=subject.name, card=card, notes=subject.data.notes)


def _compared(metric: Metric, measurements: Sequence[Measurement]) -> ComparedMetric:
    baseline, *others = (metric.scores(measurement) for measurement in measurements)
    return ComparedMetric(
        name=metric.name,
        pick=metric.pick,
        eps=metric.eps,
        is_detail=metric.is_detail,
        images=len(baseline),
        estimates=[metric.estimate(measurement) for measurement in measurements],
        differences=[_difference(scores, baseline, 1 if is_share(metric.name) else np.inf) for scores in others],
    )


def _difference(scores: Scores, baseline: Scores, largest: float) -> Difference:
    gaps = scores.astype(np.float64) - baseline
    better_on = int((gaps > 0).sum())
    worse_on = int((gaps < 0).sum())
    if scores.dtype == np.bool_:
        interval: tuple[float, float] | None = share_difference_interval(better_on, worse_on, len(gaps))
        p_value = sign_test(better_on, worse_on)
    else:
        interval = mean_estimate(gaps, -largest, largest).interval
        p_value = mean_test(gaps)
    return Difference(value=gaps.mean(), interval=interval, better_on=better_on, worse_on=worse_on, p_value=p_value)


def _judged(metrics: list[ComparedMetric]) -> list[ComparedMetric]:
    """Among many figures some would differ by chance, so they are tested together. Details are a family apart."""
    clear = {}
    for is_detail in (False, True):
        p_values = [each.p_value for metric in metrics if metric.is_detail == is_detail for each in metric.differences]
        clear[is_detail] = iter(holm_rejects(p_values))
    judged = []
    for metric in metrics:
        differences = [
            each.model_copy(update={"is_clear": next(clear[metric.is_detail])}) for each in metric.differences
        ]
        judged.append(metric.model_copy(update={"differences": differences}))
    return judged


def _curves(measure: Measure, measurements: Sequence[Measurement]) -> list[ComparedCurves]:
    match measure:
        case AttackCurves():
            curves = [AttackCurve.of(each).model_copy(update={"examples": []}) for each in measurements]
            return [ComparedCurves(attacks=curves)]
        case Certify() if not measure.radii:
            return [ComparedCurves(certificates=[CertifiedCurve.of(each) for each in measurements])]
        case Damage():
            tables = [accuracy_by_severity(each) for each in measurements]
            kinds = [kind for kind in tables[0] if all(kind in table for table in tables)]
            means = [np.mean([table[kind] for kind in kinds], axis=0).tolist() for table in tables]
            return [ComparedCurves(severities=means)]
    return []


def _differing(
    measure: Measure, metrics: list[Metric], subjects: Sequence[Subject], measurements: Sequence[Measurement]
) -> list[DifferingImages]:
    examples = measure.examples(subjects[0])
    if isinstance(measure, Accuracy):
        return [differing_answers(subjects, measurements, examples)]
    # A size says more than a hit, and tells apart two models that both fail.
    telling = [metric for metric in metrics if not is_share(metric.name)] or metrics
    if not telling:
        return []
    metric = telling[-1] if isinstance(measure, Certify) else telling[0]
    return [differing_scores(metric, measurements, subjects[0], examples)]

"""Checking requirements against measurements, or against a comparison's paired differences."""

from collections.abc import Sequence
from typing import NamedTuple

from geoviz.errors import UserError
from geoviz.library.opening import Subject
from geoviz.measures.certificate import Certify
from geoviz.measures.measure import Measure
from geoviz.measures.measurement import Measurement
from geoviz.measures.metric_names import labelled_name, unlabelled_name
from geoviz.measures.metrics import Estimate, Metric, metrics_of
from geoviz.models.facts import Fact
from geoviz.reports.comparison import Comparison
from geoviz.reports.requirements import Requirement, required_radii
from geoviz.settings import Record
from geoviz.smoothing.settings import round_down


class Check(Record):
    requirement: str
    figure: str  # with its pick
    model: str
    baseline: str | None = None  # what its figure was subtracted from, in a comparison
    value: float | None  # None if the figure is missing
    interval: tuple[float, float] | None
    examples: int
    passed: bool
    guessed: list[Fact]  # of the models concerned


class Measured(NamedTuple):
    measure: Measure
    measurement: Measurement


def refuse_unmeasured(requirements: Sequence[Requirement], subject: Subject, measures: Sequence[Measure]) -> None:
    """Before the work, so that nobody waits for a figure that will not come."""
    radii = required_radii(requirements)
    metrics = [metric for measure in measures for metric in metrics_of(measure, subject, radii)]
    for requirement in requirements:
        metric_for(requirement, metrics, measures)


def check_measurements(
    requirements: Sequence[Requirement], subject: Subject, tables: Sequence[Measured]
) -> list[Check]:
    radii = required_radii(requirements)
    # Of two with one name, `metric_for` takes the first.
    rows_of = {metric: rows for measure, rows in tables for metric in metrics_of(measure, subject, radii)}
    checks = []
    for requirement in requirements:
        metric = metric_for(requirement, list(rows_of), [table.measure for table in tables])
        rows = rows_of[metric]
        about = {"model": subject.name, "examples": len(rows), "guessed": subject.model.card.guessed}
        checks.append(_check(requirement, metric, metric.estimate(rows), about))
    return checks


def check_differences(
    requirements: Sequence[Requirement], comparison: Comparison, metrics: Sequence[Metric]
) -> list[Check]:
    """Each requirement holds for every later model. `metrics` are those that the comparison was planned with."""
    baseline, *others = comparison.models
    checks = []
    for requirement in requirements:
        metric = metric_for(requirement, metrics)
        compared = comparison.metric(metric.name, metric.pick)
        assert compared
        for model, difference in zip(others, compared.differences, strict=True):
            guessed = list(dict.fromkeys(baseline.card.guessed + model.card.guessed))
            about = {"model": model.name, "baseline": baseline.name, "examples": compared.images, "guessed": guessed}
            checks.append(_check(requirement, metric, difference, about))
    return checks


def _check(requirement: Requirement, metric: Metric, estimate: Estimate | None, about: dict[str, object]) -> Check:
    value = estimate.value if estimate else None
    interval = estimate.interval if estimate else None
    if requirement.end:
        value = interval[0 if requirement.end == "lower" else 1] if interval else None
    figure = f"{metric.name}@{metric.pick}" if metric.pick else metric.name
    return Check(
        requirement=requirement.text,
        figure=f"{requirement.end}({figure})" if requirement.end else figure,
        value=value,
        interval=interval,
        passed=value is not None and requirement.is_met_by(value),
        **about,
    )


def metric_for(requirement: Requirement, metrics: Sequence[Metric], measures: Sequence[Measure] = ()) -> Metric:
    """Raises if there is none, or several. `measures` are what gives the metrics, and only serve to say why."""
    named = [metric for metric in metrics if metric.name == requirement.name]
    picked = [metric for metric in named if metric.pick == requirement.pick]
    if picked:
        return picked[0]
    if len(named) == 1 and not requirement.pick:
        return named[0]
    reason = _why_missing(requirement, metrics, named, measures)
    raise UserError(f"The requirement '{requirement.text}' (--require) can't be checked. {reason}")


def _why_missing(
    requirement: Requirement, metrics: Sequence[Metric], named: list[Metric], measures: Sequence[Measure]
) -> str:
    name = requirement.name
    names = list(dict.fromkeys(metric.name for metric in metrics))
    if not named and unlabelled_name(name) in names:
        return (
            f"The data has no labels, so there is no accuracy. Give labelled data, or require {unlabelled_name(name)}."
        )
    if not named and labelled_name(name) in names:
        return f"The data has labels, so the figure is {labelled_name(name)}."
    certify = next((measure for measure in measures if isinstance(measure, Certify)), None)
    radius = next(iter(required_radii([requirement])), 0)
    if certify and radius > certify.largest_radius:
        return (
            f"With σ = {certify.sigma:g} and n = {certify.n:,}, no radius above "
            f"{round_down(certify.largest_radius):g} can be proved. Certify with a larger σ or n (--sigma and --n, in "
            "certify or compare)."
        )
    if not named:
        return f"With this data and these settings, the figures are: {', '.join(names) or 'none'}."
    picks = ", ".join(f"{name}@{metric.pick}" for metric in named if metric.pick)
    if requirement.pick:
        return f"That is not measured with these settings, which give: {picks}."
    return f"There are several, so name one: {picks}."

"""Computing a report: every kind of measurement, on as many examples as the model's size allows."""

import math
from collections.abc import Callable

from geoviz.graph.counting import count_multiplications
from geoviz.library.model_files import find_model
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.attack_curve import NORMS
from geoviz.measures.damage import Damage
from geoviz.measures.kinds import KINDS
from geoviz.measures.measure import Measure, ReportBudget, is_brief, measured
from geoviz.models.calling import device_of, evaluating
from geoviz.reports.report import Peer, Report
from geoviz.reports.seen_images import seen_images
from geoviz.reports.settings import MOST_IN_A_SAMPLE, InspectSettings
from geoviz.steps import Progress, Steps, within
from geoviz.store import Store

_FIRST: list[type[Measure]] = [Accuracy, Damage]  # They are cheap, and fill half of the scorecard.
PEERS = ("mnist-erm", "mnist-pgd", "mnist-gaussian")
# Multiplications of one pass over all attacked images, for small and for larger ones.
_SMALL_IMAGE_WORK, _LARGE_IMAGE_WORK = 6e8, 3.5e9
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 30, 200
_CLEAN_WORK = 1e10
# A network dearer than a ResNet-18 gets fewer examples still, or its quick report would take half an hour.
_MOST_WORK, _FEWEST_IF_DEAR = 6e10, 10
_MOST_CLEAN_WORK, _FEWEST_CLEAN_IF_DEAR = 4e12, 200
_OVERHEAD = 1e6  # multiplications that handling one image is worth


def inspect(
    store: Store, subject: Subject, settings: InspectSettings, keep: Callable[[Report], object] = lambda report: None
) -> Steps[Report]:
    """`keep` is given the report each time that it grows."""
    data = subject.data
    card = subject.model.card.model_copy(update={"class_names": data.class_names})
    report = Report(
        model=subject.name,
        card=card,
        data=data.name,
        data_title=data.title,
        settings=settings,
        notes=data.notes,
        labelled=data.labelled,
        seen=seen_images(subject.limited(settings.limit)),
    )
    keep(report)
    budget = budget_for(subject, settings)
    total = sum(kind.report_share for kind in KINDS)
    done = 0.0
    for kind in dict.fromkeys([*_FIRST, *KINDS]):
        yield Progress(stage=kind.stage, fraction=done / total)
        wanted = kind.for_report(budget)
        for number, (measure, examples) in enumerate(wanted):
            share = kind.report_share / len(wanted) / total
            steps = measured(store, examples, measure)
            measurement = yield from within(steps, kind.stage, start=done / total + number * share, share=share)
            report = report.adding(measure.with_defaults(examples), measurement)
            keep(report)
        done += kind.report_share
    peers = yield from within(_peers(store, budget), "Comparing with the gallery", start=1, share=0)
    return report.model_copy(update={"peers": peers, "finished": True})


def work_of_a_pass(subject: Subject) -> float:
    """In multiplications, for one example."""
    pair = subject.data.test.inputs(slice(2)).to(device_of(subject.model))
    with evaluating(subject.model):  # A caller's own module may be in training mode.
        return count_multiplications(subject.model, pair) + _OVERHEAD


def budget_for(subject: Subject, settings: InspectSettings) -> ReportBudget:
    subject = subject.limited(settings.limit)
    shared = settings.model_dump(include={"thorough", "seed"}) | {"every_image": settings.every_image}
    if settings.thorough:
        return ReportBudget(subject, cheap_examples=None, examples=settings.sample or MOST_IN_A_SAMPLE, **shared)
    work = work_of_a_pass(subject)
    affordable = (_SMALL_IMAGE_WORK if math.prod(subject.data.spec.shape) <= 1024 else _LARGE_IMAGE_WORK) / work
    cheap_examples = None if settings.limit else max(2000, int(round(_CLEAN_WORK / work, -3)))
    if settings.every_image:
        subject = subject.limited(cheap_examples)
    elif cheap_examples:
        cheap_examples = min(cheap_examples, max(_FEWEST_CLEAN_IF_DEAR, int(round(_MOST_CLEAN_WORK / work, -2))))
    fewest = min(_FEWEST_EXAMPLES, max(_FEWEST_IF_DEAR, round(_MOST_WORK / work)))
    examples = int(min(_MOST_EXAMPLES, max(fewest, round(affordable, -1))))
    return ReportBudget(subject, cheap_examples=cheap_examples, examples=settings.sample or examples, **shared)


def refinements(subject: Subject, finished: Report) -> list[InspectSettings]:
    """Reports on twice as many images each, for large inputs, of which a quick one takes few."""
    settings = finished.settings
    if not is_brief(subject, settings.thorough) or settings.sample or settings.every_image:
        return []
    most = min(MOST_IN_A_SAMPLE, len(subject.limited(settings.limit).data.test))
    samples = [finished.attacks[0].images]
    while samples[-1] < most:
        samples.append(min(most, 2 * samples[-1]))
    return [settings.model_copy(update={"sample": sample}) for sample in samples[1:]]


def _peers(store: Store, budget: ReportBudget) -> Steps[list[Peer]]:
    """Gallery models that know this data, under one and the same attack as the model."""
    subject = budget.few
    rows = []
    for name in PEERS:
        file = find_model(store, name)
        model = file.load().to(device_of(subject.model))
        same_task = (model.spec, model.card.class_names) == (subject.data.spec, subject.data.class_names)
        if same_task and file.digest() != subject.digest:
            row = yield from _peer(store, Subject(name, file.digest(), model, subject.data), budget.seed)
            if row.clean > 0.5:
                rows.append(row)
    if not rows:
        return []
    return [(yield from _peer(store, subject, budget.seed)), *rows]


def _peer(store: Store, subject: Subject, seed: int) -> Steps[Peer]:
    accuracies = {}
    for norm in NORMS:
        measurement = yield from measured(store, subject, Attack(norm=norm, steps=20, seed=seed))
        accuracies["clean"] = float(measurement.is_right("answer").mean())
        accuracies[norm] = float(measurement.is_right("attacked").mean())
    return Peer(name=subject.name, **accuracies)

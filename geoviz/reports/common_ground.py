"""What makes a comparison fair: the same examples, the same attacks and the same noise for every model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from geoviz.errors import UserError
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack_curve import AttackCurves
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import Damage
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.reports.inspection import budget_for
from geoviz.reports.settings import CompareSettings, check_model_count
from geoviz.wording import counted


def on_shared_examples(subjects: Sequence[Subject]) -> list[Subject]:
    """A model that was trained on a part of the data is tested on the rest, and then so are the others."""
    check_model_count(len(subjects))
    names = [subject.data.test.example_names() for subject in subjects]
    shared = names[0]
    for others in names[1:]:
        shared = shared[np.isin(shared, others)]
    if len(shared) == 0:
        raise UserError("Each example was trained on by one of these models. Give new data (--data).")
    narrowed = []
    for subject, own in zip(subjects, names, strict=True):
        rows = np.flatnonzero(np.isin(own, shared))
        if not np.array_equal(own[rows], shared):
            raise UserError(f"{subject.name} has other test examples than {subjects[0].name}. Give all the same data.")
        if len(rows) < len(own):
            note = f"{counted(len(own) - len(rows), 'example')} that another model was trained on are left out."
            data = replace(subject.data, test=subject.data.test.subset(torch.from_numpy(rows))).noting(note)
            subject = replace(subject, data=data, unlimited=None)
        narrowed.append(subject)
    return narrowed


def taught_by_first(subjects: Sequence[Subject]) -> list[Subject]:
    """Unlabelled data, with the first model's clean answers as every model's labels."""
    labels = subjects[0].data.test.labels
    taught = []
    for subject in subjects:
        if len(subject.data.class_names) != len(subjects[0].data.class_names):
            raise UserError(f"{subject.name} has other classes than {subjects[0].name}, whose answers are the labels.")
        notes = tuple(note for note in subject.data.notes if not note.startswith("There are no labels"))
        data = replace(subject.data, test=subject.data.test.relabelled(labels), labelled=True, notes=notes)
        taught.append(replace(subject, data=data, unlimited=None))
    return taught


def same_for_all(measure: Measure, subjects: Sequence[Subject]) -> Measure:
    """With the settings that depend on a model filled in once: ε as is usual for the first, and the largest σ."""
    if isinstance(measure, AttackCurves):
        return measure.model_copy(update={"eps": measure.reference_eps(subjects[0])})
    if isinstance(measure, Certify):
        return measure.with_defaults(max(subjects, key=lambda subject: subject.model.card.sigma or 0))
    return measure.with_defaults(subjects[0])


def planned(subjects: Sequence[Subject], settings: CompareSettings) -> tuple[list[Subject], list[Measure]]:
    """The examples and the measurements of a report on the dearest of the models."""
    budgets = [budget_for(subject, settings) for subject in on_shared_examples(subjects)]
    dearest = min(budgets, key=lambda budget: (budget.examples, budget.cheap_examples or 0))
    subjects = [budget.subject.limited(dearest.cheap_examples if settings.every_image else None) for budget in budgets]
    few = len(dearest.few.data.test)
    measures: list[Measure] = [Accuracy(limit=dearest.cheap_examples)]
    if settings.damage and subjects[0].data.spec.kind == "image":
        measures.append(Damage(limit=few, seed=settings.seed))
    effort = {"thorough": settings.thorough, "brief": dearest.brief}
    for norm in settings.norms:
        measures.append(AttackCurves(norm=norm, eps=settings.eps, **effort, limit=few, seed=settings.seed))
    if settings.certify:
        measures.append(_certificates(budgets, dearest, settings))
    return subjects, [same_for_all(measure, subjects) for measure in measures]


def _certificates(budgets: list[ReportBudget], dearest: ReportBudget, settings: CompareSettings) -> Certify:
    sigma = settings.sigma or max(budget.subject.model.card.sigma or 0 for budget in budgets)
    if not sigma:  # None was trained under noise, so it is the most that any of them tolerates.
        sigma = max(Certify.for_report(budget)[0][0].sigma for budget in budgets)
    ((usual, examples),) = Certify.for_report(replace(dearest, sigma=sigma))
    certify = usual.model_copy(update={"n": settings.n or usual.n, "limit": min(usual.limit, len(examples.data.test))})
    certify.at_sigma(sigma)  # It refuses an n that is too small.
    return certify


def remarks_on(subjects: Sequence[Subject], measures: Sequence[Measure]) -> list[str]:
    """What could not be made the same."""
    remarks = []
    shapes = dict.fromkeys(" × ".join(map(str, subject.data.spec.shape)) for subject in subjects)
    if len(shapes) > 1:
        remarks.append(
            f"The models see the images at different sizes ({'; '.join(shapes)}). So their random noise differs, and "
            "an ℓ2 size is spread over more pixels in one than in another."
        )
    trained = sorted({subject.model.card.sigma for subject in subjects if subject.model.card.sigma})
    used = [measure.sigma for measure in measures if isinstance(measure, Certify)]
    if used and len(trained) > 1:
        levels = " and ".join(f"{sigma:g}" for sigma in trained)
        remarks.append(
            f"They were trained under σ = {levels}, and all are certified at {used[0]:g}. Another noise (--sigma) may "
            "rank them differently."
        )
    return remarks

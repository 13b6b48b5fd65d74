"""The model's answer to each example as it is, and how sure it is."""

import math
from typing import Self

import torch
from pydantic import Field
from torch import Tensor

from geoviz.evaluation.attacks.losses import margin
from geoviz.library.opening import Subject
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.steps import Progress, Steps
from geoviz.store import Store

CLEAN = "Clean"


class Accuracy(Measure):
    kind = "accuracy"
    stage = "Classifying the test images"

    limit: int | None = Field(None, ge=1)

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        return [(cls(limit=budget.cheap_examples), budget.subject)]

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        columns: dict[str, list[int | float | None]] = {"label": [], "answer": [], "confidence": [], "margin": []}
        for batch in test.batches(min(500, test.batch_size)):
            logits = logits_of(subject.model, batch.to(device_of(subject.model))).cpu()
            done = len(columns["answer"])
            answers = top_class(logits)
            labels = test.labels[done : done + len(batch)].cpu() if subject.data.labelled else answers.clamp(min=0)
            log_probabilities = _log_probabilities(logits)
            columns["label"] += labels.tolist()
            columns["answer"] += answers.tolist()
            columns["confidence"] += _rounded(log_probabilities.amax(dim=1).exp())
            columns["margin"] += _rounded(-margin(log_probabilities, labels))  # below 0 for a wrong answer
            yield Progress(stage=self.stage, fraction=len(columns["answer"]) / len(test))
        if not subject.data.labelled:
            return Measurement.of(test.example_names(), columns, labelled=False)
        return Measurement.of(test.example_names(), columns)

    def has_all_columns(self, measurement: Measurement) -> bool:
        return "confidence" in measurement.columns

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        if not measurement.details.get("labelled", True):
            return {}  # Every clean answer agrees with itself.
        return {CLEAN: Statistic.of_hits(measurement.is_right("answer"))}


def _log_probabilities(outputs: Tensor) -> Tensor:
    """A model that ends in a softmax gives probabilities already."""
    outputs = outputs.double()
    if (outputs >= 0).all() and ((outputs.sum(dim=1) - 1).abs() < 0.01).all():
        return outputs.clamp(min=1e-45).log()
    return outputs.log_softmax(dim=1)


def _rounded(values: Tensor) -> list[float | None]:
    return [round(value, 6) if math.isfinite(value) else None for value in values.tolist()]


def confusion(measurement: Measurement) -> list[tuple[int, int, int]]:
    """Each true class and answer that occur together, with their count."""
    cells = torch.tensor([measurement.columns["label"], measurement.columns["answer"]]).T
    cells, counts = cells.unique(dim=0, return_counts=True)
    return [(label, answer, count) for (label, answer), count in zip(cells.tolist(), counts.tolist(), strict=True)]

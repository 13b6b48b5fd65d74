"""The model's answer to each example as it is."""

from typing import Self

import torch
from pydantic import Field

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
        answers = []
        for batch in test.batches(min(500, test.batch_size)):
            answers.append(top_class(logits_of(subject.model, batch.to(device_of(subject.model)))))
            yield Progress(stage=self.stage, fraction=sum(map(len, answers)) / len(test))
        answer = torch.cat(answers)
        if not subject.data.labelled:
            columns = {"label": answer.clamp(min=0), "answer": answer}
            return Measurement.of(test.example_names(), columns, labelled=False)
        return Measurement.of(test.example_names(), {"label": test.labels, "answer": answer})

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        if not measurement.details.get("labelled", True):
            return {}  # Every clean answer agrees with itself.
        return {CLEAN: Statistic.of_hits(measurement.is_right("answer"))}


def confusion(measurement: Measurement) -> list[tuple[int, int, int]]:
    """Each true class and answer that occur together, with their count."""
    cells = torch.tensor([measurement.columns["label"], measurement.columns["answer"]]).T
    cells, counts = cells.unique(dim=0, return_counts=True)
    return [(label, answer, count) for (label, answer), count in zip(cells.tolist(), counts.tolist(), strict=True)]

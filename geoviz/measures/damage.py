"""The model's answer to each image under each kind of everyday damage, at five severities."""

from typing import Self

from pydantic import Field

from geoviz.devices import seeded_generator
from geoviz.errors import UserError
from geoviz.evaluation.everyday_damage import CORRUPTIONS, corrupted
from geoviz.library.opening import Subject
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.settings import Seed
from geoviz.steps import Progress, Steps
from geoviz.store import Store

SEVERITIES = (1, 2, 3, 4, 5)


class Damage(Measure):
    kind = "damage"
    version = 2
    stage = "Damaging the images"
    report_share = 2

    limit: int = Field(1000, ge=1)
    seed: Seed = 0

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        return [(cls(seed=budget.seed), budget.few)] if budget.subject.data.spec.kind == "image" else []

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        if subject.data.spec.kind != "image":
            raise UserError(f"Everyday damage is for images, and {subject.data.title} has none. Remove [damage].")
        test = self.labelled_examples(subject)
        images = test.inputs().to(device_of(subject.model))
        generator = seeded_generator("cpu", self.seed)
        columns = {"label": test.labels, "answer": top_class(logits_of(subject.model, images))}
        for number, name in enumerate(CORRUPTIONS):
            yield Progress(stage=self.stage, fraction=number / len(CORRUPTIONS))
            for severity in SEVERITIES:
                damaged = corrupted(images, name, severity, generator)
                columns[f"{name} {severity}"] = top_class(logits_of(subject.model, damaged))
        return Measurement.of(test.example_names(), columns, kinds=list(CORRUPTIONS))

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        """Each kind at its strongest."""
        strongest = (f"{name} {SEVERITIES[-1]}" for name in measurement.details["kinds"])
        return {column: Statistic.of_hits(measurement.is_right(column)) for column in strongest}

    def training_passes(self) -> float:
        return 0.3 * self.limit * len(CORRUPTIONS) * len(SEVERITIES)


def accuracy_by_severity(measurement: Measurement) -> dict[str, list[float]]:
    """For each kind of damage, from the undamaged images to severity 5."""
    accuracies = {}
    for name in measurement.details["kinds"]:
        columns = ["answer", *(f"{name} {severity}" for severity in SEVERITIES)]
        accuracies[name] = [float(measurement.is_right(column).mean()) for column in columns]
    return accuracies

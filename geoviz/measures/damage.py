"""The model's answer to each image under each kind of everyday damage, at five severities."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from geoviz.data.previews import preview_uri
from geoviz.devices import seeded_generator
from geoviz.errors import UserError
from geoviz.evaluation.everyday_damage import CORRUPTIONS, corrupted, kinds_for
from geoviz.graph.fast_logits import fast_logits
from geoviz.library.opening import Subject
from geoviz.measures.differences import half_width
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.calling import device_of, top_class
from geoviz.settings import Record, Seed
from geoviz.steps import Progress, Steps
from geoviz.store import Store

SEVERITIES = (1, 2, 3, 4, 5)
EVERYDAY_SEVERITIES = (1, 2, 3)  # A verdict leaves out the two that nobody would call everyday.
PICTURED_SEVERITY = 3
_BATCH_VALUES = 5_000_000


class DamagedImage(Record):
    kind: str
    picture: str  # a data URI
    label: int
    answer: int


class Damage(Measure):
    kind = "damage"
    version = 3
    stage = "Damaging the images"
    report_share = 2
    severities: ClassVar[tuple[int, ...]] = SEVERITIES

    limit: int = Field(1000, ge=1)
    seed: Seed = 0

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        if budget.subject.data.spec.kind != "image":
            return []
        return [(cls(limit=budget.limit(1000), seed=budget.seed), budget.few)]

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        spec = subject.data.spec
        if spec.kind != "image":
            raise UserError(f"Everyday damage is for images, and {subject.data.title} has none. Remove [damage].")
        test = self.examples(subject)
        kinds = kinds_for(channels=spec.shape[0])
        generator = seeded_generator("cpu", self.seed)
        batches = torch.arange(len(test)).split(max(1, _BATCH_VALUES // math.prod(spec.shape)))
        columns: dict[str, list[Tensor]] = defaultdict(list)
        pictures = _Pictures()
        device = device_of(subject.model)
        logits_for = fast_logits(subject.model, test.limited(3).inputs().to(device))

        def answers_to(images: Tensor) -> Tensor:
            return top_class(logits_for(images.to(device))).cpu()

        for batch_number, rows in enumerate(batches):
            batch = test.subset(rows)
            images = batch.inputs().cpu()
            labels = batch.labels.cpu()
            clean = answers_to(images)
            columns["label"].append(labels)
            columns["answer"].append(clean)
            for kind_number, name in enumerate(kinds):
                yield Progress(stage=self.stage, fraction=(batch_number + kind_number / len(kinds)) / len(batches))
                for severity in self.severities:
                    damaged = corrupted(images, name, severity, generator)
                    answers = answers_to(damaged)
                    columns[f"{name} {severity}"].append(answers)
                    if batch_number == 0 and severity == PICTURED_SEVERITY:
                        pictures.add(name, damaged, labels, clean, answers)
        return Measurement.of(
            test.example_names(),
            {name: torch.cat(parts) for name, parts in columns.items()},
            kinds=kinds,
            pictures=[picture.model_dump() for picture in pictures.chosen],
        )

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        """Each kind at its strongest."""
        strongest = (f"{name} {SEVERITIES[-1]}" for name in measurement.details["kinds"])
        return {column: Statistic.of_hits(measurement.is_right(column)) for column in strongest}

    def training_passes(self) -> float:
        return 0.3 * self.limit * len(CORRUPTIONS) * len(SEVERITIES)


class _Pictures:
    """An image for each kind of damage: if possible one that lost its right answer, and that isn't shown yet."""

    def __init__(self) -> None:
        self.chosen: list[DamagedImage] = []
        self._rows: list[int] = []

    def add(self, kind: str, damaged: Tensor, labels: Tensor, clean: Tensor, answers: Tensor) -> None:
        was_right = (clean == labels).tolist()
        is_right = (answers == labels).tolist()
        row = min(range(len(labels)), key=lambda row: (not was_right[row], is_right[row], self._rows.count(row)))
        self._rows.append(row)
        picture = preview_uri(damaged[row])
        self.chosen.append(DamagedImage(kind=kind, picture=picture, label=int(labels[row]), answer=int(answers[row])))


class Survival(Record):
    """The share of the right answers that stay right under damage, at the everyday severities."""

    by_kind: dict[str, float]
    interval: tuple[float, float] | None = None  # 95%, of their mean

    @property
    def mean(self) -> float:
        return float(np.mean(list(self.by_kind.values())))

    @classmethod
    def of(cls, measurement: Measurement) -> Self | None:
        """None if no clean answer is right."""
        was_right = measurement.is_right("answer")
        if not was_right.any():
            return None
        by_kind = {name: everyday_share(measurement, [name])[was_right] for name in measurement.details["kinds"]}
        by_image = np.mean(list(by_kind.values()), axis=0)
        interval = None
        if margin := half_width(by_image):
            interval = (max(0, by_image.mean() - margin), min(1, by_image.mean() + margin))
        return cls(by_kind={name: shares.mean() for name, shares in by_kind.items()}, interval=interval)


def everyday_share(measurement: Measurement, kinds: Sequence[str]) -> NDArray[np.float64]:
    """For each image, how often it is right under these kinds at the everyday severities."""
    hits = [measurement.is_right(f"{name} {severity}") for name in kinds for severity in EVERYDAY_SEVERITIES]
    return np.asarray(np.mean(hits, axis=0))


def accuracy_by_severity(measurement: Measurement) -> dict[str, list[float]]:
    """For each kind of damage, from the undamaged images to severity 5."""
    accuracies = {}
    for name in measurement.details["kinds"]:
        columns = ["answer", *(f"{name} {severity}" for severity in SEVERITIES)]
        accuracies[name] = [float(measurement.is_right(column).mean()) for column in columns]
    return accuracies

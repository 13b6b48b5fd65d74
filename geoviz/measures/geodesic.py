"""Each test image's loss on its way from one class to its partner in another."""

from dataclasses import replace
from typing import Self

import torch

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import PerformanceGeodesic, fitting_rows, losses_and_hits, path_logits, working_spec
from geoviz.evaluation.settings import MAX_PAIRS
from geoviz.library.opening import Subject
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.measures.settings import GeodesicSettings
from geoviz.models.calling import device_of
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.training.estimate import VOTE_COST
from geoviz.transport.embeddings import Embedding
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.pretrained import cached_weights

_MOST_UNLABELLED = 2000


def with_known_classes(subject: Subject) -> Subject:
    """Without labels, an image's class is the model's answer, which is asked only for a sample."""
    data = subject.data
    if data.labelled:
        return subject
    sample = data.test.limited(fitting_rows(working_spec(subject.model, data.spec), _MOST_UNLABELLED, positions=1))
    # Now that the answers are labels, they are part of the fingerprint.
    return replace(subject, data=replace(data, test=sample.relabelled(sample.labels)))


def classes_to_offer(data: Dataset) -> list[int]:
    """Those that have test examples. Of a model's own answers, the commonest come first."""
    present = data.present_classes()
    if len(present) < 2:
        problem = f"{data.title} has test images of one. Add another"
        if not data.labelled:
            problem = f"the model gives one answer to the images of {data.title} that were tried. Add other images"
        raise UserError(f"A geodesic joins two classes, and {problem}.")
    if data.labelled:
        return present
    counts = data.test.labels.bincount().tolist()
    return sorted(present, key=lambda label: -counts[label])


def path_between(data: Dataset, classes: tuple[int, int], embedding: Embedding, settings: GeodesicSettings) -> Geodesic:
    if classes[0] == classes[1]:
        raise UserError("A geodesic joins two different classes (--classes). Choose another class for one end.")
    ends = [data.test.rows_of_class(label, settings.pairs) for label in classes]
    for label, rows in zip(classes, ends, strict=True):
        if len(rows) == 0:
            raise UserError(f"{data.title} has no test image of class {data.class_names[label]}. Choose another class.")
        if len(rows) > (most := data.spec.scaled_count(MAX_PAIRS)):
            raise UserError(f"At this size a geodesic takes at most {most:,} images a class (--pairs). Ask for fewer.")
    return Geodesic.between(data.test.inputs(ends[0]), data.test.inputs(ends[1]), embedding, settings, settings.seed)


class GeodesicLoss(GeodesicSettings, Measure):
    kind = "geodesic"

    classes: tuple[str | int, str | int] = (0, 1)  # by name or number

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        return []  # A report has the peaks of many pairs of classes.

    def ends(self, subject: Subject) -> tuple[int, int]:
        near, far = map(subject.data.class_index, self.classes)
        return near, far

    def examples(self, subject: Subject) -> Split:
        test = with_known_classes(subject).data.test
        return test.subset(test.rows_of_class(self.ends(subject)[0], self.pairs))

    def other_inputs(self, subject: Subject) -> object:
        data = with_known_classes(subject).data
        fitted_on = None if self.moves_in == "pixels" else data.family or data.train.fingerprint
        weights = cached_weights(self.resnet_weights) if self.embedding.startswith("resnet") else None
        return self.ends(subject), data.test.fingerprint, fitted_on, weights and weights.stat().st_mtime_ns

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        data = with_known_classes(subject).data.to(device_of(subject.model))
        classes = self.ends(subject)
        path = path_between(data, classes, (yield from stored_embedding(store, data, self)), self)
        logits = yield from path_logits(subject.model, path, self.points)
        losses, hits = losses_and_hits(logits, classes, self.labels)
        columns = {f"loss {point}": row for point, row in enumerate(losses)}
        columns |= {f"hit {point}": row for point, row in enumerate(hits)}
        return Measurement.of(self.examples(subject).example_names(), columns, classes=classes)

    def curve(self, measurement: Measurement) -> PerformanceGeodesic:
        def rows(name: str) -> torch.Tensor:
            return torch.stack([torch.from_numpy(measurement.column(f"{name} {i}")) for i in range(self.points)])

        near, far = measurement.details["classes"]
        return PerformanceGeodesic.of(rows("loss"), rows("hit"), (near, far), self.embedding, self.labels, self.seed)

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        curve = self.curve(measurement)
        found = {
            "Peak loss": Statistic(value=float(curve.loss.max()), examples=curve.pairs, is_share=False),
            "Variation": Statistic(value=curve.total_variation, examples=curve.pairs, is_share=False),
        }
        for t, loss in zip(curve.t.tolist(), curve.loss.tolist(), strict=True):
            point = Statistic(value=loss, examples=curve.pairs, is_share=False, curve="Position t", x=t)
            found[f"Loss at t = {t:.3g}"] = point
        return found

    def training_passes(self) -> float:
        return VOTE_COST * self.pairs * self.points

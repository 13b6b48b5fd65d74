"""The peak of the loss between pairs of classes, in pixels. Here an example is a pair of classes."""

import itertools
from typing import Self

from pydantic import Field

from geoviz.evaluation.geodesic import PairScore, score_pairs, working_spec
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy, confusion
from geoviz.measures.geodesic import with_known_classes
from geoviz.measures.measure import Measure, ReportBudget, measured
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.calling import device_of
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.transport.embeddings import Pixels

_MOST_PAIRS = 45
_MOST_LARGE_PAIRS = 8
_POINTS = 7


class ClassPairs(Measure):
    """Every pair of up to ten classes. Of more classes, or of large images, the pairs that are confused most."""

    kind = "class_pairs"
    version = 2
    stage = "Walking between the classes"

    per_class: int = Field(20, ge=1, le=1000)
    confusion_limit: int | None = Field(None, ge=1)  # test examples from which the confused pairs are found

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        if not budget.subject.data.labelled:
            return []  # No class is mistaken for another.
        return [(cls(per_class=max(4, budget.examples // 10), confusion_limit=budget.cheap_examples), budget.subject)]

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        subject = with_known_classes(subject)
        answers = yield from measured(store, subject, Accuracy(limit=self.confusion_limit))
        present = subject.data.present_classes()
        commonest_first = sorted(confusion(answers), key=lambda cell: -cell[2])
        confused = [(min(a, b), max(a, b)) for a, b, _ in commonest_first if a != b and b in present]
        most = _MOST_LARGE_PAIRS if working_spec(subject.model, subject.data.spec).is_large else _MOST_PAIRS
        pairs = list(dict.fromkeys([*confused, *itertools.combinations(present[:10], 2)]))[:most]
        test = subject.data.test.to(device_of(subject.model))
        space = Pixels(subject.data.spec)
        scores = yield from score_pairs(subject.model, test, pairs, space, self.per_class, _POINTS, "mixed")
        columns = {
            "from": [score.classes[0] for score in scores],
            "to": [score.classes[1] for score in scores],
            "peak loss": [score.worst_loss for score in scores],
            "worst t": [score.worst_t for score in scores],
        }
        return Measurement.of([f"{score.classes[0]} to {score.classes[1]}" for score in scores], columns)

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        if len(measurement) == 0:
            return {}
        peak = float(measurement.column("peak loss").max())
        return {"Worst pair's loss": Statistic(value=peak, examples=len(measurement), is_share=False)}


def pair_scores(measurement: Measurement) -> list[PairScore]:
    """Worst first."""
    rows = zip(*(measurement.columns[name] for name in ("from", "to", "peak loss", "worst t")), strict=True)
    return [PairScore(classes=(near, far), worst_loss=loss, worst_t=t) for near, far, loss, t in rows]

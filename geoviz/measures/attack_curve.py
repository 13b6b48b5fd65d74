"""For each example, the smallest ε at which each attack breaks it. Accuracy against ε follows from that."""

import math
from typing import Self

import numpy as np
from pydantic import Field

from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.curves import BRIEF, QUICK, THOROUGH, AttackedImage, smallest_attacks
from geoviz.evaluation.attacks.settings import Norm
from geoviz.library.opening import Subject
from geoviz.measures.defaults import default_eps
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.settings import Record, Seed, optional_field
from geoviz.steps import Steps
from geoviz.store import Store

NORMS: tuple[Norm, ...] = ("linf", "l2")
_ATTACKS = ("FGSM", "PGD", "auto")


class AttackCurves(Measure):
    kind = "attack_curve"
    stage = "Attacking"
    report_share = 5

    norm: Norm = "l2"
    # The size that the grid must include; by default the usual one. Stored rows are named after dumps that lack it.
    eps: float | None = Field(None, gt=0, exclude_if=lambda eps: eps is None)
    thorough: bool = False
    brief: bool = optional_field(False)
    limit: int = Field(1000, ge=1)
    seed: Seed = 0

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        shared = {"thorough": budget.thorough, "brief": budget.brief, "limit": budget.limit(1000), "seed": budget.seed}
        return [(cls(norm=norm, **shared), budget.few) for norm in NORMS]

    def reference_eps(self, subject: Subject) -> float:
        return self.eps or default_eps(self.norm, subject.data.spec, subject.model)

    def with_defaults(self, subject: Subject) -> Self:
        """The usual size is left out, so that the same rows are found whether or not it was asked for."""
        is_usual = self.eps == default_eps(self.norm, subject.data.spec, subject.model)
        return self.model_copy(update={"eps": None}) if is_usual else self

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        attacker = Attacker(subject.model, test.stored, test.labels, self.seed)
        reference = self.reference_eps(subject)
        effort = THOROUGH if self.thorough else BRIEF if self.brief else QUICK
        found = yield from smallest_attacks(attacker, self.norm, reference, effort)
        columns = {
            "label": test.labels,
            "answer": attacker.clean,
            "smallest attack": [size if math.isfinite(size) else None for size in found.distances.tolist()],
        }
        for name, places in found.first_broken.items():  # None where no ε of the grid breaks it
            columns[name] = [found.eps[place] if place < len(found.eps) else None for place in places.tolist()]
        return Measurement.of(
            test.example_names(),
            columns,
            norm=self.norm,
            eps=found.eps,
            reference_eps=reference,
            masked=found.masked,
            has_softmax=attacker.surrogate.has_softmax,
            pictures=[picture.model_dump() for picture in found.pictures],
        )

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        eps = measurement.details["reference_eps"]
        return {
            f"{name} {self.norm} {eps:.3g}": Statistic.of_hits(survives(measurement, name, eps)) for name in _ATTACKS
        }

    def training_passes(self) -> float:
        return self.limit * (1500 if self.thorough else 100)


def survives(measurement: Measurement, attack: str, eps: float) -> np.ndarray:
    return ~(measurement.column(attack) <= eps)


def median_distance(measurement: Measurement) -> float | None:
    """Of the smallest attacks on the right answers; None if half of them were not broken."""
    distances = np.sort(measurement.column("smallest attack")[measurement.is_right("answer")])  # NaN goes last.
    median = distances[(len(distances) - 1) // 2] if len(distances) else math.nan
    return None if math.isnan(median) else float(median)


class AttackCurve(Record):
    norm: Norm
    eps: list[float]
    accuracy: dict[str, list[float]]  # by attack
    reference_eps: float
    images: int
    median_distance: float | None  # of the smallest attack found on a rightly classified image
    masked: bool  # whether the black-box search broke what the gradients could not
    examples: list[AttackedImage]

    @classmethod
    def of(cls, measurement: Measurement) -> "AttackCurve":
        details = measurement.details
        accuracy = {}
        for name in _ATTACKS:
            accuracy[name] = [float(survives(measurement, name, eps).mean()) for eps in details["eps"]]
        return cls(
            norm=details["norm"],
            eps=details["eps"],
            accuracy=accuracy,
            reference_eps=details["reference_eps"],
            images=len(measurement),
            median_distance=median_distance(measurement),
            masked=details["masked"],
            examples=details["pictures"],
        )

    def at_reference(self, attack: str = "auto") -> float:
        return self.accuracy[attack][self.eps.index(self.reference_eps)]

    @property
    def right_images(self) -> int:
        """With no attack."""
        return round(self.accuracy["auto"][0] * self.images)

    def survival(self) -> float:
        """The share of the right answers that stay right at the reference ε. There must be one."""
        return self.at_reference() / self.accuracy["auto"][0]

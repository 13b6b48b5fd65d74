"""What a report holds: a summary of each of its measurements. They are added one by one."""

from statistics import fmean
from typing import Any

from pydantic import Field, model_validator

from geoviz.evaluation.attacks.settings import Norm
from geoviz.evaluation.geodesic import PairScore
from geoviz.measures.accuracy import Accuracy, confusion
from geoviz.measures.attack_curve import AttackCurve, AttackCurves
from geoviz.measures.certificate import Certify, is_certified
from geoviz.measures.class_pairs import ClassPairs, pair_scores
from geoviz.measures.damage import EVERYDAY_SEVERITIES, Damage, DamagedImage, Survival, accuracy_by_severity
from geoviz.measures.measure import Measure
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.classifier import ModelCard
from geoviz.reports.seen_images import SeenImage
from geoviz.reports.settings import InspectSettings
from geoviz.settings import Record
from geoviz.store.files import Result

_CURVE_POINTS = 40


class Clean(Record):
    accuracy: float
    images: int
    confusion: list[tuple[int, int, int]]  # true class, answer (-1 for NaN) and count, where that isn't 0


class Peer(Record):
    name: str
    clean: float
    linf: float
    l2: float


class Corruptions(Record):
    images: int
    accuracy: dict[str, list[float]]  # from severity 0, the undamaged images, to 5
    survival: Survival | None  # None if no clean answer is right
    pictures: list[DamagedImage] = Field(default_factory=list)

    @classmethod
    def of(cls, measurement: Measurement) -> "Corruptions":
        return cls(
            images=len(measurement),
            accuracy=accuracy_by_severity(measurement),
            survival=Survival.of(measurement),
            pictures=measurement.details["pictures"],
        )

    @model_validator(mode="before")
    @classmethod
    def _survival_of_an_older_report(cls, values: Any) -> Any:
        """It kept only accuracies, whose ratio is the nearest figure."""
        if not isinstance(values, dict) or "survival" in values or "accuracy" not in values:
            return values
        by_kind = {}
        for name, accuracies in values["accuracy"].items():
            if accuracies[0] > 0:
                by_kind[name] = min(1, fmean(accuracies[level] for level in EVERYDAY_SEVERITIES) / accuracies[0])
        return values | {"survival": Survival(by_kind=by_kind) if by_kind else None}


class CertifiedCurve(Record):
    sigma: float
    n: int
    alpha: float
    images: int
    radii: list[float]
    certified_accuracy: list[float]
    average_radius: float
    largest_radius: float
    engine: str | None = None

    @classmethod
    def of(cls, measurement: Measurement) -> "CertifiedCurve":
        summary = measurement.details["summary"]
        radii = [summary["largest_radius"] * step / _CURVE_POINTS for step in range(_CURVE_POINTS)]
        accuracies = [float(is_certified(measurement, radius).mean()) for radius in radii]
        return cls(**summary | {"radii": radii, "certified_accuracy": accuracies})


class Report(Result):
    model: str
    card: ModelCard  # with the class names that the data gives its outputs
    data: str
    data_title: str
    settings: InspectSettings
    notes: tuple[str, ...] = ()  # about the data, and how it was matched to the model
    labelled: bool = True  # If not, every accuracy here is agreement with the model's own clean answers.
    seen: list[SeenImage] = Field(default_factory=list)
    has_softmax: bool = False
    clean: Clean | None = None
    attacks: list[AttackCurve] = Field(default_factory=list)
    peers: list[Peer] = Field(default_factory=list)  # the model itself, and then the gallery's
    corruptions: Corruptions | None = None
    pairs: list[PairScore] = Field(default_factory=list)
    smoothed: CertifiedCurve | None = None
    others: dict[str, dict[str, Statistic]] = Field(default_factory=dict)  # by kind, those with no field of their own
    finished: bool = False

    def attack(self, norm: Norm) -> AttackCurve | None:
        return next((curve for curve in self.attacks if curve.norm == norm), None)

    def adding(self, measure: Measure, measurement: Measurement) -> "Report":
        return self.model_copy(update=self._fields_from(measure, measurement))

    def _fields_from(self, measure: Measure, measurement: Measurement) -> dict[str, Any]:
        images = len(measurement)
        match measure:
            case Accuracy():
                accuracy = float(measurement.is_right("answer").mean())
                return {"clean": Clean(accuracy=accuracy, images=images, confusion=confusion(measurement))}
            case AttackCurves():
                curves = [*self.attacks, AttackCurve.of(measurement)]
                return {"attacks": curves, "has_softmax": measurement.details["has_softmax"]}
            case Damage():
                return {"corruptions": Corruptions.of(measurement)}
            case ClassPairs():
                return {"pairs": pair_scores(measurement)}
            case Certify():
                return {"smoothed": CertifiedCurve.of(measurement)}
        statistics = self.others.get(measure.kind, {}) | measure.statistics(measurement)
        return {"others": self.others | {measure.kind: statistics}}

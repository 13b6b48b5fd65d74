"""What a comparison holds. Lists by model keep the order of `models`, whose first is the baseline."""

from pydantic import Field

from geoviz.measures.attack_curve import AttackCurve
from geoviz.measures.metrics import Estimate
from geoviz.models.classifier import ModelCard
from geoviz.reports.report import CertifiedCurve
from geoviz.settings import Record
from geoviz.store.files import Result


class ComparedModel(Record):
    name: str
    card: ModelCard  # with the class names that the data gives its outputs
    notes: tuple[str, ...] = ()  # about the data, and how it was matched to this model


class Difference(Estimate):
    """A later model's figure less the baseline's, on the same examples."""

    better_on: int  # examples
    worse_on: int
    p_value: float
    is_clear: bool = False  # at 5%, allowing for all the figures and models that were compared


class ComparedMetric(Record):
    name: str
    pick: str = ""
    eps: float | None = None
    is_detail: bool = False
    images: int
    estimates: list[Estimate]  # by model
    differences: list[Difference]  # by model, from the second


class ComparedCurves(Record):
    """Of one measurement, by model. Only one of the lists is filled."""

    attacks: list[AttackCurve] = Field(default_factory=list)
    certificates: list[CertifiedCurve] = Field(default_factory=list)
    severities: list[list[float]] = Field(default_factory=list)  # the mean accuracy over all kinds, from severity 0


class DifferingImage(Record):
    name: str
    picture: str  # a data URI; empty for an example that is no image, and past the first few
    label: str | None
    outcomes: list[str | bool | float]  # by model: its answer's name, a hit, or a score


class DifferingImages(Record):
    """The examples on which the models differ in one metric, from the largest difference."""

    name: str
    pick: str = ""
    eps: float | None = None
    measured: int
    differing: int
    images: list[DifferingImage]


class Comparison(Result):
    models: list[ComparedModel]
    data: str
    data_title: str
    labelled: bool = True
    taught: bool = False  # Without labels: whether the baseline's answers, not each model's own, are the reference.
    notes: tuple[str, ...] = ()  # about the comparison itself
    measures: list[dict[str, object]] = Field(default_factory=list)  # each one's kind and settings
    metrics: list[ComparedMetric] = Field(default_factory=list)
    curves: list[ComparedCurves] = Field(default_factory=list)
    differing: list[DifferingImages] = Field(default_factory=list)
    finished: bool = False

    def metric(self, name: str, pick: str = "") -> ComparedMetric | None:
        return next((each for each in self.metrics if (each.name, each.pick) == (name, pick)), None)

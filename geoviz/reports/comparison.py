"""What a comparison holds. Lists by model keep the order of `models`, whose first is the baseline."""

from typing import Literal, Self

from pydantic import Field, model_validator

from geoviz.evaluation.attacks.threat import Norm
from geoviz.measures.attack_curve import AttackCurve
from geoviz.measures.metrics import Estimate
from geoviz.models.classifier import ModelCard
from geoviz.reports.report import CertifiedCurve, InspectSettings
from geoviz.settings import Record
from geoviz.store.files import Result


class CompareSettings(InspectSettings):
    damage: bool = Field(True, title="Damage", description="Compare them under everyday damage.")
    attack: bool = Field(True, title="Attacks", description="Compare them under attack.")
    certify: bool = Field(True, title="Certificates", description="Compare their certificates.")
    norm: Literal["both", "linf", "l2"] = Field("both", title="Norm", description="How an attack is measured.")
    eps: float | None = Field(
        None, gt=0, le=1e6, title="Size ε", description="The attack's size in one norm; by default the usual one."
    )
    sigma: float | None = Field(
        None,
        gt=0,
        le=1e6,
        title="Noise σ",
        description="Of every certificate; by default their largest training noise.",
    )
    n: int | None = Field(
        None, ge=10, le=10**8, title="Draws n", description="For each certificate; by default as in a report."
    )

    @model_validator(mode="after")
    def _eps_has_a_norm(self) -> Self:
        if self.eps is not None and self.norm == "both":
            raise ValueError("A size (--eps) is in one norm. Choose linf or l2 as the norm (--norm).")
        return self

    @property
    def norms(self) -> tuple[Norm, ...]:
        if not self.attack:
            return ()
        return ("linf", "l2") if self.norm == "both" else (self.norm,)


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

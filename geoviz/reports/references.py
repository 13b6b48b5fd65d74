"""Other models to set a report beside: well-known ones that we measured, and published robust ones."""

import tomllib
from functools import cache

from geoviz.measures.attack_curve import AttackCurve
from geoviz.paths import ASSETS
from geoviz.reports.report import Report
from geoviz.settings import Record
from geoviz.store.files import read_record

MEASURED_FILE = ASSETS / "references" / "measured.json"
_PUBLISHED_FILE = ASSETS / "references" / "published.toml"


class Robustness(Record):
    """Shares of the answers that survive, and the ℓ∞ size that changes half of them."""

    under_damage: float
    damaged_images: int
    under_attack: float
    median_distance: float | None
    attacked_images: int


class MeasuredModel(Record):
    name: str
    source: str  # as `geoviz inspect` takes it
    of_right_answers: Robustness
    of_all_answers: Robustness

    def robustness(self, labelled: bool) -> Robustness:
        return self.of_right_answers if labelled else self.of_all_answers


class MeasuredReferences(Record):
    data: str
    method: str
    command: str
    versions: dict[str, int]  # of the kinds of measurement
    eps: float  # in ℓ∞
    models: list[MeasuredModel]


class PublishedModel(Record):
    id: str
    network: str
    authors: str
    clean: float
    robust: float


class PublishedReferences(Record):
    source: str
    data: str
    eps_in_255ths: int
    models: list[PublishedModel]


@cache
def all_measured() -> MeasuredReferences:
    return read_record(MEASURED_FILE, MeasuredReferences)


@cache
def _all_published() -> list[PublishedReferences]:
    content = tomllib.loads(_PUBLISHED_FILE.read_text(encoding="utf-8"))
    return [PublishedReferences(source=content["source"], **each) for each in content["benchmarks"]]


def measured_references(report: Report) -> MeasuredReferences | None:
    """Ours are models of photographs, so they stand only beside a model that is attacked at the same size."""
    return all_measured() if _is_at(report.attack("linf"), all_measured().eps) else None


def published_references(report: Report) -> PublishedReferences | None:
    curve = report.attack("linf")
    return next((each for each in _all_published() if _is_at(curve, each.eps_in_255ths / 255)), None)


def _is_at(curve: AttackCurve | None, eps: float) -> bool:
    return curve is not None and curve.reference_eps == eps

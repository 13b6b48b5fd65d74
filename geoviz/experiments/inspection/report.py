"""What a report holds. Its parts are filled in one by one."""

from pydantic import Field

from geoviz.evaluation.attacks.curves import AttackCurve
from geoviz.evaluation.geodesic import PairScore
from geoviz.models.classifier import ModelCard
from geoviz.settings import Record, Seed, Settings


class InspectSettings(Settings):
    limit: int | None = Field(
        None, ge=1, le=1_000_000, title="Test images", description="Evenly spaced; by default 2,000, or more if cheap."
    )
    thorough: bool = Field(False, title="Thorough", description="The full auto attack, on up to 1,000 images. Slow.")
    seed: Seed = 0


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


class Smoothed(Record):
    sigma: float
    n: int
    alpha: float
    images: int
    radii: list[float]
    certified_accuracy: list[float]
    average_radius: float
    largest_radius: float


class Report(Record):
    model: str
    card: ModelCard
    data: str
    data_title: str
    settings: InspectSettings
    has_softmax: bool = False
    clean: Clean | None = None
    attacks: list[AttackCurve] = Field(default_factory=list)
    peers: list[Peer] = Field(default_factory=list)
    corruptions: Corruptions | None = None
    pairs: list[PairScore] = Field(default_factory=list)
    smoothed: Smoothed | None = None
    finished: bool = False

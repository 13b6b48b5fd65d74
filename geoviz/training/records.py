"""What a run records about itself as it trains."""

from typing import ClassVar

from pydantic import Field

from geoviz.settings import Record

DIVERGED = "The run diverged"  # how its closing message then begins


class Sample(Record):
    picture: str  # a data URI
    classes: tuple[int, int]
    t: float
    predicted: int


class Samples(Record):
    COUNT: ClassVar[int] = 10
    items: list[Sample]
    in_training: bool  # False: held-out samples, which the run only looks at


class Epoch(Record):
    number: int  # from 1
    loss: float
    accuracy: float  # on the watched examples, without noise
    geodesic: list[float]  # the mixed-label loss on an even grid of t, averaged over some class pairs
    seconds: float
    steps: int = 0
    terms: dict[str, float] = Field(default_factory=dict)  # the methods' own, by name


class History(Record):
    class_names: tuple[str, ...] = ()
    trained_on: str = ""  # the fingerprint of the training examples, if they are the user's own
    watched: str = "validation"  # "training" when nothing is held out
    embedding: str = "pixels"  # of the epochs' geodesics
    losses: list[tuple[float, float]] = Field(default_factory=list)  # (epoch, mean loss since the last point)
    epochs: list[Epoch] = Field(default_factory=list)
    samples: Samples | None = None
    clean_accuracy: float | None = None  # on the test split, measured once at the end
    training_size: int = 0
    test_size: int = 0
    notes: tuple[str, ...] = ()  # about its data
    diverged: str = ""  # why, if it did

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.epochs)

"""What a run records about itself as it trains."""

from typing import ClassVar

from torch import Tensor, nn

from geoviz.data.pictures import png_uri
from geoviz.models.borrowing import logits_of, top_class
from geoviz.settings import Record


class Sample(Record):
    picture: str  # a data URI
    classes: tuple[int, int]
    t: float
    predicted: int


class Samples(Record):
    COUNT: ClassVar[int] = 10
    items: list[Sample]
    in_training: bool  # False: held-out samples, which the run only looks at

    @classmethod
    def of(
        cls, model: nn.Module, inputs: Tensor, near: Tensor, far: Tensor, t: Tensor, in_training: bool
    ) -> "Samples | None":
        if inputs.dim() != 4:
            return None
        rows = zip(inputs, *(x.tolist() for x in (near, far, t, top_class(logits_of(model, inputs)))), strict=True)
        items = [Sample(picture=png_uri(x), classes=(a, b), t=at, predicted=seen) for x, a, b, at, seen in rows]
        return cls(items=items, in_training=in_training)


class Epoch(Record):
    number: int  # from 1
    loss: float
    accuracy: float  # on the watched examples, without noise
    geodesic: list[float]  # the mixed-label loss on an even grid of t, averaged over some class pairs
    seconds: float


class History(Record):
    class_names: tuple[str, ...] = ()
    watched: str = "validation"  # "training" when nothing is held out
    embedding: str = "pixels"  # of the epochs' geodesics
    losses: list[tuple[float, float]] = []  # noqa: RUF012  (epoch, mean loss since the last point)
    epochs: list[Epoch] = []  # noqa: RUF012
    samples: Samples | None = None
    clean_accuracy: float | None = None  # on the test split, measured once at the end
    test_size: int = 0
    diverged: str = ""  # why, if it did

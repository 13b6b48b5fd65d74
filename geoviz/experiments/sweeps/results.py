"""What a sweep has found."""

import base64

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from geoviz.experiments.sweeps.plan import Value
from geoviz.settings import Record


class Measure(Record):
    value: float
    examples: int
    is_share: bool = True
    hits: str = ""  # a bit for each example, in base64, for paired differences
    curve: str = ""  # the title of the axis along which it is one of several
    x: float = 0

    @classmethod
    def of_hits(cls, hits: NDArray[np.bool_], curve: str = "", x: float = 0) -> "Measure":
        packed = base64.b64encode(np.packbits(hits).tobytes()).decode()
        return cls(value=float(hits.mean()), examples=len(hits), hits=packed, curve=curve, x=x)

    def outcomes(self) -> NDArray[np.float64]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.hits), np.uint8), count=self.examples).astype(float)


class TrialResult(Record):
    row: dict[str, Value]
    seed: int
    run: str = ""
    measures: dict[str, Measure] = Field(default_factory=dict)
    training_seconds: float = 0
    note: str = ""  # that it diverged, for one
    error: str = ""


class Results(Record):
    trials: dict[str, TrialResult] = Field(default_factory=dict)  # by `Trial.key`

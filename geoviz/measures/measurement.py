"""What a measurement found: a table with a row for each example, and the figures that derive from it."""

import base64
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from geoviz.settings import Record
from geoviz.store.files import Result


class Measurement(Result):
    examples: list[str]  # each row's file, or its position in the test set
    columns: dict[str, list[int | float | None]]  # None where an example has no such value
    details: dict[str, Any] = Field(default_factory=dict)  # what holds for the table as a whole

    @classmethod
    def of(cls, examples: ArrayLike, columns: dict[str, Any], **details: Any) -> Self:
        """Columns may be tensors, arrays or lists."""
        lists = {name: values if isinstance(values, list) else values.tolist() for name, values in columns.items()}
        return cls(examples=np.asarray(examples).astype(str).tolist(), columns=lists, details=details)

    def __len__(self) -> int:
        return len(self.examples)

    def column(self, name: str) -> NDArray[np.float64]:
        """With NaN for None."""
        return np.array(self.columns[name], dtype=np.float64)

    def is_right(self, answers: str) -> NDArray[np.bool_]:
        """For each example, whether this column holds its label."""
        return np.asarray(self.column(answers) == self.column("label"))


class Statistic(Record):
    """One figure of a measurement, such as an accuracy."""

    value: float
    examples: int
    is_share: bool = True
    hits: str = ""  # a bit for each example, in base64, for paired differences
    curve: str = ""  # the title of the axis along which it is one of several
    x: float = 0

    @classmethod
    def of_hits(cls, hits: NDArray[np.bool_], curve: str = "", x: float = 0) -> Self:
        packed = base64.b64encode(np.packbits(hits).tobytes()).decode()
        return cls(value=float(hits.mean()), examples=len(hits), hits=packed, curve=curve, x=x)

    def outcomes(self) -> NDArray[np.float64]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.hits), np.uint8), count=self.examples).astype(float)

"""All that a certification has found so far. It is enough to go on from, and to make a certificate of."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoviz.smoothing.bounds import NO_RADIUS, Counts, Floats


@dataclass(eq=False)
class Tally:
    """Arrays with an entry for each image."""

    labels: Counts
    chosen: Counts  # the class whose votes are counted; -1 until it is chosen
    choosing_draws: Counts
    draws: Counts  # that count towards the bound
    votes: Counts
    proved: Floats
    ceiling: Floats  # the most that further draws are likely to prove
    open: NDArray[np.bool_]
    seconds: Floats

    @classmethod
    def blank(cls, labels: Counts, largest_radius: float) -> "Tally":
        def filled(value: Any) -> Any:
            return np.full(len(labels), value)

        return cls(labels, *map(filled, (-1, 0, 0, 0, NO_RADIUS, largest_radius, True, 0.0)))

    def to_json(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        return cls(**{field.name: np.array(stored[field.name]) for field in fields(cls)})

"""All that a certification has found so far. It is enough to resume from, and to make a certificate of."""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from geoviz.smoothing.bounds import NO_RADIUS, Counts, Floats

# What casts the votes: a rewritten copy of the model, the model in batches, or the model on one input at a time.
Engine = Literal["fast", "batched", "row_by_row"]


@dataclass(eq=False)
class Tally:
    """The arrays have an entry for each image."""

    labels: Counts
    chosen: Counts  # the class whose votes are counted; -1 until it is chosen
    choosing_draws: Counts
    draws: Counts  # that count towards the bound
    votes: Counts
    proved: Floats  # the radius so far
    ceiling: Floats  # the most that further draws are likely to prove
    open: NDArray[np.bool_]  # whether it needs more draws
    seconds: Floats
    audited: Counts  # the fast engine's votes that the model has confirmed
    # Older tallies don't record these.
    engine: Engine | None = None
    precision: str | None = None
    audit_failed: bool = False  # The fast engine's votes were discarded.
    backend: str | None = None  # the fast engine's latest kernels

    @classmethod
    def blank(cls, labels: Counts, largest_radius: float) -> "Tally":
        count = len(labels)
        return cls(
            labels=labels,
            chosen=np.full(count, -1),
            choosing_draws=np.full(count, 0),
            draws=np.full(count, 0),
            votes=np.full(count, 0),
            proved=np.full(count, NO_RADIUS),
            ceiling=np.full(count, largest_radius),
            open=np.full(count, True),
            seconds=np.zeros(count),
            audited=np.full(count, 0),
        )

    def to_json(self) -> dict[str, Any]:
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        stored = {"audited": [0] * len(stored["labels"])} | stored
        known = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        arrays: dict[str, Any] = {name: np.array(value) for name, value in known.items() if isinstance(value, list)}
        return cls(**(known | arrays))

"""Long work is a generator of progress reports, so its caller can show, interleave or stop it."""

from collections.abc import Generator
from typing import TypeVar

from geoviz.settings import Record

T = TypeVar("T")


class Progress(Record):
    stage: str
    fraction: float
    seconds_left: float | None = None


Steps = Generator[Progress, None, T]


def finish(steps: Steps[T]) -> T:
    """Run the work to its end and return its result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

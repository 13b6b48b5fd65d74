"""Long work is a generator of progress reports, so its caller can show, interleave or stop it."""

from collections.abc import Callable, Generator
from contextlib import closing

from geoviz.settings import Record


class Progress(Record):
    stage: str
    fraction: float
    seconds_left: float | None = None


type Steps[T] = Generator[Progress, None, T]


def finish[T](steps: Steps[T]) -> T:
    """Run the work to its end and return its result."""
    return follow(steps, lambda progress: None)


def follow[T](steps: Steps[T], watch: Callable[[Progress], object]) -> T:
    """If `watch` raises, the work is stopped."""
    with closing(steps):
        while True:
            try:
                progress = next(steps)
            except StopIteration as end:
                return end.value
            watch(progress)


def with_a_bar[T](steps: Steps[T]) -> T:
    """For Python, where no caller shows the progress."""
    from tqdm import tqdm

    with tqdm(total=1.0, delay=0.5, leave=False, bar_format="{desc}{percentage:3.0f}%|{bar}|") as bar:

        def draw(progress: Progress) -> None:
            bar.set_description(progress.stage, refresh=False)
            bar.update(progress.fraction - bar.n)

        return follow(steps, draw)


def within[T](steps: Steps[T], stage: str, start: float, share: float) -> Steps[T]:
    """As a stage of larger work, which it takes from the fraction `start` to `start + share`."""
    furthest = 0.0  # Work of several rounds reports each from 0.
    with closing(steps):
        while True:
            try:
                furthest = max(furthest, next(steps).fraction)
            except StopIteration as end:
                return end.value
            yield Progress(stage=stage, fraction=min(1, start + share * furthest))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds > 72 * 3600:
        return f"{round(seconds / 86_400):,} days"
    if seconds < 5400:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"

"""A sweep's rows: means and intervals over seeds, and paired differences from controls."""

from collections import defaultdict

import numpy as np

from geoviz.measures.differences import PairedDifference, half_width, paired_difference
from geoviz.settings import Record
from geoviz.sweeps.plan import VARIANT, Value, row_title
from geoviz.sweeps.published import published_figures
from geoviz.sweeps.results import TrialResult
from geoviz.sweeps.running import StoredSweep


class Estimate(Record):
    mean: float
    half_width: float | None  # of the 95% interval over seeds; None for one seed
    seeds: int
    examples: int
    is_share: bool
    curve: str
    x: float


class Row(Record):
    title: str
    place: dict[str, Value]
    estimates: dict[str, Estimate]
    published: dict[str, float]
    diverged: int  # of its trials. They count, with the weights of their last good epoch.


class Difference(PairedDifference):
    row: str
    control: str
    measure: str
    diverged: int  # of the trials on either side


def _trials_by_row(stored: StoredSweep) -> dict[str, list[TrialResult]]:
    """Without those that failed."""
    rows = defaultdict(list)
    for result in stored.results:
        if result.measures:
            rows[row_title(result.row)].append(result)
    return dict(rows)


def _measure_names(trials: list[TrialResult]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials for name in trial.measures))


def rows_of(stored: StoredSweep) -> list[Row]:
    rows = []
    for title, trials in _trials_by_row(stored).items():
        estimates = {}
        for name in _measure_names(trials):
            statistics = [trial.measures[name] for trial in trials if name in trial.measures]
            values = [statistic.value for statistic in statistics]
            about = statistics[0].model_dump(exclude={"value", "hits"})
            estimates[name] = Estimate(mean=np.mean(values), half_width=half_width(values), seeds=len(values), **about)
        place = trials[0].row
        published = published_figures(stored.sweep.published, place)
        diverged = sum(trial.diverged for trial in trials)
        rows.append(Row(title=title or "All", place=place, estimates=estimates, published=published, diverged=diverged))
    return rows


def differences_of(stored: StoredSweep) -> list[Difference]:
    """Each variant less its controls at the same place in the grid, on the same seeds, examples and noise."""
    rows = _trials_by_row(stored)
    controls = stored.sweep.controls()
    given = stored.sweep.model_names()
    found = []
    for title, trials in rows.items():
        place = trials[0].row
        for control in controls.get(str(place.get(VARIANT)), []):
            if control in given:  # It has one trial, which stands for every seed and every place.
                by_seed = {trial.seed: only for trial in trials for only in rows.get(control, [])}
            else:
                by_seed = {trial.seed: trial for trial in rows.get(row_title(place | {VARIANT: control}), [])}
            paired = [(trial, by_seed[trial.seed]) for trial in trials if trial.seed in by_seed]
            diverged = sum(own.diverged + other.diverged for own, other in paired)
            for name in _measure_names(trials):
                both = [
                    (a.measures[name], b.measures[name]) for a, b in paired if name in a.measures.keys() & b.measures
                ]
                if both:
                    figures = paired_difference(both).model_dump()
                    found.append(Difference(row=title, control=control, measure=name, diverged=diverged, **figures))
    return found

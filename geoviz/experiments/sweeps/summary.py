"""A sweep's rows: means and intervals over seeds, and paired differences from controls."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from geoviz.experiments.sweeps.plan import VARIANT, Value, row_title
from geoviz.experiments.sweeps.published import published_figures
from geoviz.experiments.sweeps.results import Measure
from geoviz.experiments.sweeps.running import StoredSweep
from geoviz.figures.sweep_tables import Difference, Estimate, Row


def half_width(values: Sequence[float]) -> float | None:
    """Of Student's 95% interval for their mean."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)) if count > 1 else None


def _by_row(stored: StoredSweep) -> list[tuple[dict[str, Value], dict[str, dict[int, Measure]]]]:
    """Each row's measures, by name and then by seed."""
    rows: dict[str, tuple[dict[str, Value], dict[str, dict[int, Measure]]]] = {}
    for result in stored.results:
        for name, measure in result.measures.items():
            rows.setdefault(row_title(result.row), (result.row, defaultdict(dict)))[1][name][result.seed] = measure
    return list(rows.values())


def rows_of(stored: StoredSweep) -> list[Row]:
    rows = []
    for place, measures in _by_row(stored):
        estimates = {}
        for name, by_seed in measures.items():
            values, first = [each.value for each in by_seed.values()], next(iter(by_seed.values()))
            about = first.model_dump(exclude={"value", "hits"})
            estimates[name] = Estimate(mean=np.mean(values), half_width=half_width(values), seeds=len(values), **about)
        published = published_figures(stored.sweep.published, place)
        rows.append(Row(title=row_title(place) or "All", place=place, estimates=estimates, published=published))
    return rows


def differences_of(stored: StoredSweep) -> list[Difference]:
    """Each variant less its controls at the same place in the grid, on the same seeds, examples and noise."""
    rows, controls, found = _by_row(stored), stored.sweep.controls(), []
    for place, measures in rows:
        for control in controls.get(str(place.get(VARIANT)), []):
            theirs = next((each for other, each in rows if other == place | {VARIANT: control}), {})
            for name, by_seed in measures.items():
                if pairs := [
                    (own, theirs[name][seed]) for seed, own in by_seed.items() if seed in theirs.get(name, {})
                ]:
                    found.append(_difference(row_title(place), control, name, pairs))
    return found


def _difference(row: str, control: str, name: str, pairs: list[tuple[Measure, Measure]]) -> Difference:
    gaps, over_examples = [own.value - other.value for own, other in pairs], None
    if pairs[0][0].hits and len({each.examples for pair in pairs for each in pair}) == 1:
        over_examples = half_width(np.mean([own.outcomes() - other.outcomes() for own, other in pairs], axis=0))
    return Difference(
        row=row,
        control=control,
        measure=name,
        is_share=pairs[0][0].is_share,
        mean=np.mean(gaps),
        over_seeds=half_width(gaps),
        over_examples=over_examples,
        seeds=len(gaps),
    )


def summary(stored: StoredSweep) -> dict[str, Any]:
    without_hits = {"measures": {"__all__": {"hits"}}}
    return {
        "sweep": stored.job.id,
        "title": stored.sweep.title,
        "state": stored.status.state,
        "message": stored.status.message,
        "split": stored.sweep.split,
        "rows": [row.model_dump() for row in rows_of(stored)],
        "paired_differences": [each.model_dump() for each in differences_of(stored)],
        "protocol_differences": stored.sweep.differences,
        "trials": [result.model_dump(exclude=without_hits) for result in stored.results],
        "command": stored.command,
    }

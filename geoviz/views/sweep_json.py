"""A sweep's results, as `--json` prints them."""

from typing import Any

from geoviz.sweeps.correlation import correlations_with
from geoviz.sweeps.running import StoredSweep
from geoviz.sweeps.summary import differences_of, rows_of


def sweep_summary(stored: StoredSweep) -> dict[str, Any]:
    without_hits = {"measures": {"__all__": {"hits"}}}
    rows = rows_of(stored)
    return {
        "sweep": stored.job.id,
        "title": stored.sweep.title,
        "state": stored.status.state,
        "message": stored.status.message,
        "split": stored.sweep.split,
        "rows": [row.model_dump() for row in rows],
        "paired_differences": [each.model_dump() for each in differences_of(stored)],
        "rank_correlations": [each.model_dump() for each in correlations_with(rows, stored.sweep.correlate)],
        "protocol_differences": stored.sweep.differences,
        "trials": [
            trial.model_dump(exclude=without_hits) | {"diverged": trial.diverged, "guessed": trial.guessed}
            for trial in stored.results
        ],
        "command": stored.command,
    }

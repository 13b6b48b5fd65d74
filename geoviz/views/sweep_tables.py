"""A sweep's rows and differences as tables, and a claim's evidence as text."""

from collections.abc import Sequence

from geoviz.measures.geodesic import GeodesicLoss
from geoviz.sweeps.claims import Claim
from geoviz.sweeps.correlation import FEWEST_ROWS, Correlation, correlations_with
from geoviz.sweeps.plan import Sweep
from geoviz.sweeps.summary import Difference, Estimate, Row
from geoviz.views.table import Cell, Table

_CURVE_POINT = "Loss at"  # There are too many of these for a table that people read.


def measure_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.estimates if not name.startswith(_CURVE_POINT)))


def marked(title: str, diverged: int) -> str:
    return f"{title} ({diverged} diverged)" if diverged else title


def shown(value: float, half_width: float | None, is_share: bool, sign: str = "") -> str:
    """Shares are given in percentage points."""
    scale, digits = (100, 1) if is_share else (1, 3)
    text = f"{scale * value:{sign}.{digits}f}"
    return text if half_width is None else f"{text} ± {scale * half_width:.{digits}f}"


def table_caption(sweep: Sweep) -> str:
    over_seeds = ""
    if sweep.trains:
        over_seeds = ", with 95% intervals over seeds" if len(sweep.seeds) > 1 else ", from one seed"
    caption = f"On the {sweep.split} split. Accuracies in %{over_seeds}."
    if sweep.steps(GeodesicLoss):
        caption += " Variation adds up the loss's rises and falls along the geodesic: the lower, the smoother."
    return caption


def wide_table(rows: Sequence[Row]) -> Table:
    """As a paper prints it, with a published row under ours."""
    names = measure_names(rows)
    lines: list[list[Cell]] = []
    for row in rows:
        ours = {name: shown(e.mean, e.half_width, e.is_share) for name, e in row.estimates.items()}
        seeds = max(each.seeds for each in row.estimates.values())
        lines.append([marked(row.title, row.diverged), seeds, *map(ours.get, names)])
        if row.published:
            theirs = {name: shown(value, None, is_share=name != "ACR") for name, value in row.published.items()}
            lines.append([f"{row.title} (published)", None, *map(theirs.get, names)])
    return Table(["Row", "Seeds", *names], lines)


def long_table(rows: Sequence[Row]) -> Table:
    lines: list[list[Cell]] = [
        [row.title, name, e.mean, e.half_width, e.seeds, e.examples, row.published.get(name), row.diverged]
        for row in rows
        for name, e in row.estimates.items()
    ]
    return Table(["Row", "Measure", "Mean", "95% half width", "Seeds", "Examples", "Published", "Diverged"], lines)


def difference_table(differences: Sequence[Difference]) -> Table:
    """Shown in points, and exported as numbers in full."""
    lines: list[list[Cell]] = []
    numbers: list[list[Cell]] = []
    for each in differences:
        names = [marked(each.row, each.diverged), each.control, each.measure]
        widths = (each.over_seeds, each.over_examples)
        numbers.append([*names, each.mean, *widths, each.seeds])
        if not each.measure.startswith(_CURVE_POINT):
            intervals = [None if width is None else f"± {shown(width, None, each.is_share)}" for width in widths]
            lines.append([*names, shown(each.mean, None, each.is_share, "+"), *intervals, each.seeds])
    columns = ["Row", "Minus", "Measure", "Difference", "Over seeds", "Over examples", "Seeds"]
    return Table(columns, lines, csv_rows=numbers)


def correlation_text(found: Correlation) -> str:
    return (
        f"{found.measure} and {found.against}, rank correlation over {found.rows} rows: "
        f"{found.rho:+.2f} ({found.low:+.2f} to {found.high:+.2f})"
    )


def correlation_lines(rows: Sequence[Row], against: str) -> list[str]:
    lines = [correlation_text(each) for each in correlations_with(rows, against)]
    if against not in measure_names(rows):
        return [f"No measure is called {against!r}, so correlate has no effect. Name a column of the table."]
    return lines or [f"A rank correlation needs {FEWEST_ROWS} rows that differ in both measures."]


def claim_figures(claim: Claim) -> list[str]:
    lines = []
    for each in claim.evidence:
        found = each.found
        if isinstance(found, Difference):
            value = shown(found.mean, found.over_seeds or found.over_examples, found.is_share, "+")
            lines.append(f"{each.measure}, {each.row}, against {each.control}: {value}")
        elif isinstance(found, Estimate):
            lines.append(f"{each.measure}, {each.row}: {shown(found.mean, found.half_width, found.is_share)}")
        elif isinstance(found, Correlation):
            lines.append(correlation_text(found))
    return lines

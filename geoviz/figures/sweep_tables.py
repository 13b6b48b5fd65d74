"""A sweep's rows, and their tables."""

from collections.abc import Sequence

from geoviz.figures.table import Cell, Table
from geoviz.settings import Record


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
    place: dict[str, str | bool | int | float]
    estimates: dict[str, Estimate]
    published: dict[str, float]


class Difference(Record):
    row: str
    control: str
    measure: str
    is_share: bool
    mean: float
    over_seeds: float | None  # half widths of 95% intervals
    over_examples: float | None
    seeds: int


def measure_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.estimates))


def shown(value: float, half_width: float | None, is_share: bool, sign: str = "") -> str:
    """Shares in points."""
    scale, digits = (100, 1) if is_share else (1, 3)
    return f"{scale * value:{sign}.{digits}f}" + ("" if half_width is None else f" ± {scale * half_width:.{digits}f}")


def wide_table(rows: Sequence[Row]) -> Table:
    """As a paper prints it, with a published row under ours."""
    names = [name for name in measure_names(rows) if not name.startswith("Loss at")]
    lines: list[list[Cell]] = []
    for row in rows:
        ours = {name: shown(e.mean, e.half_width, e.is_share) for name, e in row.estimates.items()}
        lines.append([row.title, max(each.seeds for each in row.estimates.values()), *map(ours.get, names)])
        if theirs := {name: shown(value, None, name != "ACR") for name, value in row.published.items()}:
            lines.append([f"{row.title} (published)", None, *map(theirs.get, names)])
    return Table(["Row", "Seeds", *names], lines)


def long_table(rows: Sequence[Row]) -> Table:
    lines: list[list[Cell]] = [
        [row.title, name, e.mean, e.half_width, e.seeds, e.examples, row.published.get(name)]
        for row in rows
        for name, e in row.estimates.items()
    ]
    return Table(["Row", "Measure", "Mean", "95% half width", "Seeds", "Examples", "Published"], lines)


def difference_table(differences: Sequence[Difference]) -> Table:
    lines: list[list[Cell]] = []
    for d in (each for each in differences if not each.measure.startswith("Loss at")):
        widths = (None if w is None else "± " + shown(w, None, d.is_share) for w in (d.over_seeds, d.over_examples))
        lines.append([d.row, d.control, d.measure, shown(d.mean, None, d.is_share, "+"), *widths, d.seeds])
    return Table(["Row", "Minus", "Measure", "Difference", "Over seeds", "Over examples", "Seeds"], lines)

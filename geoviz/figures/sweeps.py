"""A sweep's rows as tables and figures, beside published ones."""

import itertools
from collections.abc import Sequence

import plotly.graph_objects as go

from geoviz.figures.style import BLUE, GREY, MORE_COLOURS, PALETTE, Spec, axis, band, figure, line, text
from geoviz.figures.table import Cell, Table
from geoviz.settings import Record

_COLOURS = (BLUE, *(colour for colour in PALETTE if colour not in (BLUE, GREY)), *MORE_COLOURS)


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
        ours = [(e := row.estimates.get(name)) and shown(e.mean, e.half_width, e.is_share) for name in names]
        lines.append([row.title, max(each.seeds for each in row.estimates.values()), *ours])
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
    return Table(["Row", "Less", "Measure", "Difference", "Over seeds", "Over examples", "Seeds"], lines)


def curves_figure(rows: Sequence[Row], curve: str) -> go.Figure:
    """Each row along a radius or along t, in its interval over seeds. Dotted lines are published."""
    traces, is_share = [], True
    for row, colour in zip(rows, itertools.cycle(_COLOURS), strict=False):
        points = dict(sorted(((n, e) for n, e in row.estimates.items() if e.curve == curve), key=lambda p: p[1].x))
        x, y = [e.x for e in points.values()], [e.mean for e in points.values()]
        is_share = all(e.is_share for e in points.values())
        low, high = ([e.mean + sign * (e.half_width or 0) for e in points.values()] for sign in (-1, 1))
        traces += [band(x, low, high, row.title, colour), line(x, y, row.title, colour, mode="lines+markers")]
        if printed := {e.x: row.published[name] for name, e in points.items() if name in row.published}:
            dotted = line(list(printed), list(printed.values()), f"{row.title} (published)", colour, "dot")
            traces.append(dotted | {"showlegend": False, "legendgroup": text(row.title)})
    yaxis = axis("Certified accuracy", tickformat=".0%", range=[0, 1.02]) if is_share else axis("Loss")
    legend = {"orientation": "h", "x": 0, "y": -0.16, "yanchor": "top"}
    return figure(traces, height=440, showlegend=True, xaxis=axis(curve), yaxis=yaxis, legend=legend)


def ablation_figure(rows: Sequence[Row], measure: str, along: str | None) -> go.Figure:
    """One measure against a setting of the grid, or else for each row. Hollow marks are published."""
    rows = [row for row in rows if measure in row.estimates]
    groups: dict[str, list[Row]] = {}
    for row in rows:
        rest = ", ".join(str(v) if k == "variant" else f"{k} {v}" for k, v in row.place.items() if k != along)
        groups.setdefault((along and rest) or "ours", []).append(row)
    value_axis, row_axis = ("y", "x") if along else ("x", "y")
    traces: list[Spec] = []
    for (name, members), colour in zip(groups.items(), itertools.cycle(_COLOURS), strict=False):
        places = [text(str(row.place[along]) if along else row.title) for row in members]
        bars = {"array": [row.estimates[measure].half_width for row in members], "thickness": 1.5, "color": colour}
        trace = line([], [], name, colour, mode="lines+markers" if along else "markers") | {row_axis: places}
        means = [row.estimates[measure].mean for row in members]
        traces.append(trace | {value_axis: means, f"error_{value_axis}": bars, "marker": {"size": 9, "color": colour}})
        if any(printed := [row.published.get(measure) for row in members]):
            hollow = {"size": 10, "symbol": "diamond-open", "color": colour}
            label = "published" if name == "ours" else f"{text(name)} (published)"
            traces.append(trace | {value_axis: printed, "mode": "markers", "marker": hollow, "name": label})
    is_share = all(row.estimates[measure].is_share for row in rows)
    values = axis(measure, tickformat=".1%" if is_share else "")
    labels = axis(along or "", type="category", autorange=True if along else "reversed")
    height = 380 if along else 130 + 30 * len(rows)
    return figure(traces, height, showlegend=True, **{f"{value_axis}axis": values, f"{row_axis}axis": labels})

"""A sweep's rows as figures, beside published ones."""

import itertools
from collections.abc import Sequence

import plotly.graph_objects as go

from geoviz.palette import BLUE, GREY, MORE_COLOURS, PALETTE
from geoviz.sweeps.plan import VARIANT, row_title
from geoviz.sweeps.summary import Estimate, Row
from geoviz.views.style import Spec, axis, band, figure, line, text
from geoviz.views.sweep_tables import marked

_COLOURS = (BLUE, *(colour for colour in PALETTE if colour not in (BLUE, GREY)), *MORE_COLOURS)


def curves_figure(rows: Sequence[Row], curve: str) -> go.Figure:
    """Each row along a radius or along t, in its interval over seeds. Dotted lines are published."""
    traces = []
    is_share = True
    for row, colour in zip(rows, itertools.cycle(_COLOURS), strict=False):
        on_curve = [(name, estimate) for name, estimate in row.estimates.items() if estimate.curve == curve]
        points = dict(sorted(on_curve, key=lambda item: item[1].x))
        x = [point.x for point in points.values()]
        y = [point.mean for point in points.values()]
        is_share = all(point.is_share for point in points.values())
        low = [point.mean - (point.half_width or 0) for point in points.values()]
        high = [point.mean + (point.half_width or 0) for point in points.values()]
        title = marked(row.title, row.diverged)
        traces += [band(x, low, high, title, colour), line(x, y, title, colour, mode="lines+markers")]
        printed = {point.x: row.published[name] for name, point in points.items() if name in row.published}
        if printed:
            dotted = line(list(printed), list(printed.values()), f"{row.title} (published)", colour, "dot")
            traces.append(dotted | {"showlegend": False, "legendgroup": text(title)})
    yaxis = axis("Certified accuracy", tickformat=".0%", range=[0, 1.02]) if is_share else axis("Loss")
    legend = {"orientation": "h", "x": 0, "y": -0.16, "yanchor": "top"}
    return figure(traces, height=440, showlegend=True, xaxis=axis(curve), yaxis=yaxis, legend=legend)


def ablation_figure(rows: Sequence[Row], measure: str, along: str | None) -> go.Figure:
    """One measure against a setting of the grid, or else for each row. Hollow marks are published."""
    rows = [row for row in rows if measure in row.estimates]
    if along:  # A given model has no place in the grid, so it is a level line across it.
        values_along = list(dict.fromkeys(row.place[along] for row in rows if along in row.place))
        rows = [
            row.model_copy(update={"place": row.place | {along: value}})
            for row in rows
            for value in ([row.place[along]] if along in row.place else values_along)
        ]
    groups: dict[str, list[Row]] = {}
    for row in rows:
        rest = ", ".join(str(v) if k == "variant" else f"{k} {v}" for k, v in row.place.items() if k != along)
        group = rest if along and rest else "ours"
        groups.setdefault(group, []).append(row)
    value_axis, row_axis = ("y", "x") if along else ("x", "y")
    traces: list[Spec] = []
    for (group, members), colour in zip(groups.items(), itertools.cycle(_COLOURS), strict=False):
        places = [text(str(row.place[along]) if along else marked(row.title, row.diverged)) for row in members]
        name = marked(group, sum(row.diverged for row in members) if along else 0)
        below, above = zip(*(_error_bar(row.estimates[measure]) for row in members), strict=True)
        bars = {"array": above, "arrayminus": below, "symmetric": False, "thickness": 1.5, "color": colour}
        trace = line([], [], name, colour, mode="lines+markers" if along else "markers") | {row_axis: places}
        means = [row.estimates[measure].mean for row in members]
        traces.append(trace | {value_axis: means, f"error_{value_axis}": bars, "marker": {"size": 9, "color": colour}})
        printed = [row.published.get(measure) for row in members]
        if any(printed):
            hollow = {"size": 10, "symbol": "diamond-open", "color": colour}
            label = "published" if group == "ours" else f"{text(group)} (published)"
            traces.append(trace | {value_axis: printed, "mode": "markers", "marker": hollow, "name": label})
    is_share = all(row.estimates[measure].is_share for row in rows)
    values = axis(measure, tickformat=".1%" if is_share else "", rangemode="nonnegative")
    labels = axis(along or "", type="category", autorange=True if along else "reversed")
    height = 380 if along else 130 + 30 * len(rows)
    return figure(traces, height, None, showlegend=True, **{f"{value_axis}axis": values, f"{row_axis}axis": labels})


def scatter_figure(rows: Sequence[Row], measure: str, against: str) -> go.Figure:
    """A point for each row, in a colour for each place in the grid."""
    rows = [row for row in rows if {measure, against} <= row.estimates.keys()]
    groups: dict[str, list[Row]] = {}
    for row in rows:
        place = row_title({name: value for name, value in row.place.items() if name != VARIANT})
        groups.setdefault(place if VARIANT in row.place else "", []).append(row)
    traces = []
    for (group, members), colour in zip(groups.items(), itertools.cycle(_COLOURS), strict=False):
        x, y = ([row.estimates[name].mean for row in members] for name in (against, measure))
        titles = [text(marked(row.title, row.diverged)) for row in members]
        marker = {"size": 11, "color": colour, "opacity": 0.8}
        traces.append(
            line(x, y, group or "ours", colour, mode="markers", marker=marker, text=titles, hoverinfo="text+x+y")
        )
    xaxis, yaxis = (
        axis(name, tickformat=".0%" if all(row.estimates[name].is_share for row in rows) else "")
        for name in (against, measure)
    )
    return figure(traces, height=420, showlegend=len(groups) > 1, xaxis=xaxis, yaxis=yaxis)


def _error_bar(estimate: Estimate) -> tuple[float, float]:
    """How far the interval reaches down and up. With few seeds it may be wider than a share can be."""
    width = estimate.half_width or 0
    return (min(width, estimate.mean), min(width, 1 - estimate.mean)) if estimate.is_share else (width, width)

"""The figures of a robustness report."""

import textwrap
from collections import Counter
from collections.abc import Sequence

import plotly.graph_objects as go

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.measures.attack_curve import AttackCurve
from geoviz.palette import GREY, VERMILION
from geoviz.reports.report import CertifiedCurve
from geoviz.smoothing.settings import round_down
from geoviz.views.style import Spec, axis, band, faded, figure, line, marker_line, text

_MOST_CLASSES = 20
_MOST_BARS = 8
_TICK_WIDTH = 26  # characters


def accuracy_axis(title: str) -> Spec:
    return axis(title, range=[-0.02, 1.12], dtick=0.2, tickformat=".0%", hoverformat=".1%")


def with_band(
    x: Sequence[float], accuracy: Sequence[float], images: int, name: str, colour: str, **more: object
) -> list[Spec]:
    low, high = zip(*(wilson_interval(rate, images) for rate in accuracy), strict=True)
    return [band(x, low, high, name, colour), line(x, accuracy, name, colour) | more]


def attack_figure(curve: AttackCurve, colour: str, reference: str, title: str) -> go.Figure:
    """`reference` is the usual size, as text."""
    in_bytes = reference.endswith("/255")
    scale = 255 if in_bytes else 1
    x = [scale * eps for eps in curve.eps]
    traces = [line(x, curve.accuracy[name], name, GREY, dash) for name, dash in (("FGSM", "dot"), ("PGD", "dash"))]
    traces += with_band(x, curve.accuracy["auto"], curve.images, "auto", colour, mode="lines+markers")
    xaxis = axis("ε, in 255ths of the pixel range" if in_bytes else "ε, in pixel units")
    usual = marker_line(scale * curve.reference_eps, "usual size")
    if curve.reference_eps > 2 * curve.eps[-2]:  # It would squeeze the whole curve against the left edge.
        xaxis["range"] = [0, 1.05 * x[-2]]
        usual = marker_line(1.04 * x[-2], f"usual size, {reference} →")
        usual["line"]["width"] = 0
    return figure(traces, height=290, hovermode="x", xaxis=xaxis, yaxis=accuracy_axis(title), shapes=[usual])


def fits_a_matrix(confusion: list[tuple[int, int, int]]) -> bool:
    return len({each for label, answer, _ in confusion for each in (label, answer)}) <= _MOST_CLASSES


def confusion_figure(confusion: list[tuple[int, int, int]], names: Sequence[str]) -> go.Figure:
    """Of many classes, those with the most mistakes."""
    counts = {(a, b): count for a, b, count in confusion}
    mistakes = Counter[int]()
    for a, b, count in confusion:
        mistakes.update(dict.fromkeys({a, b} - {-1}, count if a != b else 0))
    shown = sorted(label for label, _ in mistakes.most_common(_MOST_CLASSES))
    heat: list[list[float]] = [[counts.get((a, b), 0) if a != b else 0 for b in shown] for a in shown]
    numbers = {}
    for y, label in enumerate(shown):
        for x, answer in enumerate(shown):
            if (label, answer) in counts:
                numbers[x, y] = str(counts[label, answer])
    shown_names = [names[label] for label in shown]
    return figure(
        _written_heatmap(heat, max([1, *map(max, heat)]), numbers),
        height=340,
        xaxis=named_axis("Answer", shown_names),
        yaxis=named_axis("Class", shown_names, downwards=True),
    )


def corruption_figure(accuracy: dict[str, list[float]]) -> go.Figure:
    """A row for each kind, the worst first."""
    worst_first = sorted(accuracy, key=lambda name: sum(accuracy[name]))
    rows = [accuracy[name] for name in worst_first]
    losses = [[max(0, row[0] - value) for value in row] for row in rows]
    numbers = {(x, y): f"{100 * value:.0f}" for y, row in enumerate(rows) for x, value in enumerate(row)}
    return figure(
        _written_heatmap(losses, max(0.01, rows[0][0]), numbers),
        height=60 + 21 * len(rows),
        xaxis=named_axis("Severity", ["none", *map(str, range(1, len(rows[0])))]),
        yaxis=named_axis("", worst_first, downwards=True),
    )


def bar_figure(bars: Sequence[tuple[str, float]], title: str, colour: str) -> go.Figure:
    """The first few of these names and values."""
    names, values = zip(*bars[:_MOST_BARS], strict=True)
    trace = {"type": "bar", "orientation": "h", "x": values, "y": list(range(len(values))), "hoverinfo": "x"}
    return figure(
        [trace | {"marker": {"color": colour}}],
        height=70 + 32 * len(values),
        xaxis=axis(title),
        yaxis=named_axis("", names, downwards=True),
    )


def certified_figure(smoothed: CertifiedCurve, colour: str, title: str) -> go.Figure:
    reach = smoothed.largest_radius
    return figure(
        with_band(smoothed.radii, smoothed.certified_accuracy, smoothed.images, "certified", colour),
        height=290,
        showlegend=False,
        xaxis=axis("ℓ2 radius, in pixel units", range=[0, 1.04 * reach]),
        yaxis=accuracy_axis(title),
        shapes=[marker_line(reach, f"n proves at most {round_down(reach):g}")],
    )


def _written_heatmap(heat: list[list[float]], hottest: float, numbers: dict[tuple[int, int], str]) -> list[Spec]:
    """`numbers` are by x and y. They are a trace of their own, as a heatmap's text can't take the theme's colour."""
    cells = {
        "type": "heatmap",
        "z": heat,
        "colorscale": [[0, faded(VERMILION, 0.03)], [1, faded(VERMILION, 0.4)]],
        "zmin": 0,
        "zmax": hottest,
        "showscale": False,
        "hoverinfo": "skip",
        "xgap": 1,
        "ygap": 1,
    }
    written = {
        "type": "scatter",
        "mode": "text",
        "x": [x for x, _ in numbers],
        "y": [y for _, y in numbers],
        "text": list(numbers.values()),
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return [cells, written]


def named_axis(title: str, names: Sequence[str], downwards: bool = False) -> Spec:
    span = [-0.5, len(names) - 0.5]
    labels = ["<br>".join(map(text, textwrap.wrap(name, _TICK_WIDTH, max_lines=2, placeholder="…"))) for name in names]
    return axis(
        title,
        range=span[::-1] if downwards else span,
        tickvals=list(range(len(names))),
        ticktext=labels,
        showgrid=False,
    )

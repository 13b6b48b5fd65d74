"""The figures of a robustness report."""

from collections import Counter
from collections.abc import Callable, Sequence

import plotly.graph_objects as go

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.geodesic import PairScore
from geoviz.measures.attack_curve import AttackCurve
from geoviz.palette import GREY, MORE_COLOURS, PALETTE, VERMILION
from geoviz.smoothing.settings import round_down
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.style import Spec, axis, band, faded, figure, line, marker_line, text

_MOST_CLASSES = 20


def _accuracy_axis(title: str = "Accuracy") -> Spec:
    return axis(title, range=[-0.02, 1.12], dtick=0.2, tickformat=".0%", hoverformat=".1%")


def _with_band(
    x: Sequence[float], accuracy: Sequence[float], images: int, name: str, colour: str, **more: object
) -> list[Spec]:
    low, high = zip(*(wilson_interval(rate, images) for rate in accuracy), strict=True)
    return [band(x, low, high, name, colour), line(x, accuracy, name, colour) | more]


def attack_figure(curve: AttackCurve, colour: str, reference: str) -> go.Figure:
    in_bytes = reference.endswith("/255")
    scale = 255 if in_bytes else 1
    x = [scale * eps for eps in curve.eps]
    traces = [line(x, curve.accuracy[name], name, GREY, dash) for name, dash in (("FGSM", "dot"), ("PGD", "dash"))]
    traces += _with_band(x, curve.accuracy["auto"], curve.images, "auto", colour, mode="lines+markers")
    xaxis = axis("ε, in 255ths of the pixel range" if in_bytes else "ε, in pixel units")
    usual = [marker_line(scale * curve.reference_eps, "usual size")]
    return figure(traces, height=290, hovermode="x", xaxis=xaxis, yaxis=_accuracy_axis(), shapes=usual)


def examples_html(curve: AttackCurve, names: Sequence[str], size: Callable[[float], str]) -> str:
    answers = (*names, "NaN")
    originals = [Tile(each.original, [names[each.label]]) for each in curve.examples]
    attacks = [
        Tile(each.adversarial, [answers[each.predicted], size(each.distance)], flagged=True) for each in curve.examples
    ]
    return picture_row(originals, wrap=False) + picture_row(attacks, wrap=False) if originals else ""


def confusion_figure(confusion: list[tuple[int, int, int]], names: Sequence[str]) -> go.Figure:
    """Of many classes, those with the most mistakes."""
    counts = {(a, b): count for a, b, count in confusion}
    mistakes = Counter[int]()
    for a, b, count in confusion:
        mistakes.update(dict.fromkeys({a, b} - {-1}, count if a != b else 0))
    shown = sorted(label for label, _ in mistakes.most_common(_MOST_CLASSES))
    heat = {
        "type": "heatmap",
        "z": [[counts.get((a, b), 0) if a != b else 0 for b in shown] for a in shown],
        "colorscale": [[0, faded(VERMILION, 0.03)], [1, faded(VERMILION, 0.4)]],
        "zmin": 0,
        "zmax": max([1, *(count for a, b, count in confusion if a != b and a in shown and b in shown)]),
    }
    # A heatmap's own text can't take the theme's colour.
    numbers: Spec = {"x": [], "y": [], "text": []}
    for y, label in enumerate(shown):
        for x, answer in enumerate(shown):
            if (label, answer) in counts:
                numbers["x"].append(x)
                numbers["y"].append(y)
                numbers["text"].append(str(counts[label, answer]))
    written = numbers | {"type": "scatter", "mode": "text", "hoverinfo": "skip", "showlegend": False}
    ticks = {
        "tickvals": list(range(len(shown))),
        "ticktext": [text(names[label]) for label in shown],
        "showgrid": False,
    }
    style = {"showscale": False, "hoverinfo": "skip", "xgap": 1, "ygap": 1}
    span = [-0.5, len(shown) - 0.5]
    return figure(
        [heat | style, written],
        height=340,
        xaxis=axis("Answer", range=span, **ticks),
        yaxis=axis("Class", range=span[::-1], **ticks),
    )


def corruption_figure(accuracy: dict[str, list[float]]) -> go.Figure:
    colours = zip(accuracy.items(), PALETTE + MORE_COLOURS, strict=False)
    traces = [line(range(6), values, name, colour, line={"width": 2}) for (name, values), colour in colours]
    return figure(traces, height=340, hovermode="x", xaxis=axis("Severity", dtick=1), yaxis=_accuracy_axis())


def pairs_figure(pairs: list[PairScore], names: Sequence[str], colour: str) -> go.Figure:
    labels = [text(" – ".join(names[label] for label in pair.classes)) for pair in pairs]
    bars = {"type": "bar", "orientation": "h", "y": labels, "x": [pair.worst_loss for pair in pairs]}
    yaxis = {"type": "category", "autorange": "reversed", "automargin": True}
    return figure([bars | {"marker": {"color": colour}}], height=290, xaxis=axis("Peak loss"), yaxis=yaxis)


def certified_figure(radii: list[float], accuracy: list[float], images: int, reach: float, colour: str) -> go.Figure:
    return figure(
        _with_band(radii, accuracy, images, "certified", colour),
        height=290,
        showlegend=False,
        xaxis=axis("ℓ2 radius, in pixel units", range=[0, 1.04 * reach]),
        yaxis=_accuracy_axis("Certified accuracy"),
        shapes=[marker_line(reach, f"n proves at most {round_down(reach):g}")],
    )

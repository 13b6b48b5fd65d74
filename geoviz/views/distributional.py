"""DeepWDC's pictures."""

import math
from collections.abc import Sequence

import plotly.graph_objects as go
import torch
from torch import Tensor

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.palette import BLUE, GREEN, GREY, ORANGE, VERMILION
from geoviz.training.records import History
from geoviz.views.animation import scrubber
from geoviz.views.style import BARE, Spec, axis, band, dots, ellipse, faded, figure, line, text

MOST_CLASSES = 12
_PETAL_WIDTH = 0.13


def shown_classes(distances: Tensor, needed: Sequence[int]) -> list[int]:
    """The needed classes and the nearest others, in their own order."""
    return sorted(list(dict.fromkeys([*needed, *distances.argsort().tolist()]))[:MOST_CLASSES])


def petal_view(targets: Tensor) -> Tensor:
    """A linear map to the plane under which each class's Gaussian points its own way."""
    count, rank, _ = targets.shape
    angles = math.pi * torch.arange(count) / count
    along, across = torch.stack([angles.cos(), angles.sin()], dim=1), torch.stack([-angles.sin(), angles.cos()], dim=1)
    wanted = along[:, None] + _PETAL_WIDTH * (-1) ** torch.arange(rank)[:, None] * across[:, None]
    return torch.linalg.pinv(targets.flatten(0, 1)) @ wanted.flatten(0, 1) / math.sqrt(rank)


def _class_ellipses(
    targets: Tensor, view: Tensor, names: Sequence[str], highlighted: dict[int, str]
) -> tuple[list[Spec], Spec]:
    traces = []
    labels = []
    extent = 0.0
    for index, (flat, name) in enumerate(zip(targets @ view, names, strict=True)):
        colour = highlighted.get(index, GREY)
        covariance = flat.T @ flat
        shape = ellipse((0, 0), covariance.numpy(), name, colour, 0.18 if index in highlighted else 0)
        if index not in highlighted:
            shape["line"] = {"color": faded(GREY, 0.45), "width": 1}
        traces.append(shape)
        x, y = (2.35 * (-1) ** index * flat.sum(dim=0) / math.sqrt(len(flat))).tolist()
        labels.append({"x": x, "y": y, "text": text(name), "showarrow": False, "font": {"color": colour, "size": 14}})
        extent = max(extent, 1.15 * math.hypot(x, y))
    square = BARE | {"range": [-extent, extent]}
    return traces, {"annotations": labels, "xaxis": square, "yaxis": square | {"scaleanchor": "x"}, "showlegend": False}


def cloud_figure(cloud: Tensor, targets: Tensor, names: Sequence[str], label: int, answer: int) -> go.Figure:
    view = petal_view(targets)
    ellipses, layout = _class_ellipses(targets, view, names, {answer: VERMILION, label: GREEN})
    flat = (cloud - cloud.mean(dim=0)) @ view
    own = ellipse((0, 0), flat.T.cov().numpy(), "its own Gaussian", BLUE, 0)
    return figure([*ellipses, own, dots(flat.numpy(), "features", BLUE, size=5, opacity=0.8)], 340, **layout)


def diffusion_figure(
    path: Tensor, times: Sequence[float], distances: Sequence[float], targets: Tensor, names: Sequence[str], label: int
) -> go.Figure:
    view = petal_view(targets)
    ellipses, layout = _class_ellipses(targets, view, names, {label: GREEN})
    frames: list[Spec] = []
    for rows, time, distance in zip(path @ view, times, distances, strict=True):
        data = [dots(rows.numpy(), "features", BLUE, size=4, opacity=0.6)]
        title = {"title": {"text": f"Distance to the class's Gaussian: {distance:.2f}", "font": {"size": 13}}}
        frames.append({"name": f"{time:g}", "data": data, "traces": [len(ellipses)], "layout": title})
    layout |= frames[0]["layout"] | scrubber(frames, 0, "time ") | {"margin": {"l": 8, "r": 8, "t": 30, "b": 8}}
    return figure([*ellipses, *frames[0]["data"]], 480, frames, **layout)


def bars_figure(values: Sequence[float], names: Sequence[str], label: int, answer: int, is_share: bool) -> go.Figure:
    colours = [{answer: VERMILION, label: GREEN}.get(index, faded(GREY, 0.6)) for index in range(len(names))]
    bars = {"type": "bar", "orientation": "h", "x": list(values), "marker": {"color": colours}, "hoverinfo": "x"}
    scale = axis("Confidence", range=[0, 1], tickformat=".0%") if is_share else axis("Distance; least wins")
    ticks = {"tickvals": list(range(len(names))), "ticktext": [text(name) for name in names], "autorange": "reversed"}
    return figure([bars], 340, xaxis=scale, yaxis=axis("", **ticks))


def severity_figure(
    severities: Sequence[float], curves: dict[str, list[float]], examples: int, colours: dict[str, str]
) -> go.Figure:
    traces = []
    for name, rates in curves.items():
        low, high = zip(*(wilson_interval(rate, examples) for rate in rates), strict=True)
        traces += [band(severities, low, high, name, colours[name]), line(severities, rates, name, colours[name])]
    yaxis = axis("Accuracy", range=[0, 1.02], tickformat=".0%")
    return figure(traces, 380, showlegend=True, xaxis=axis("Severity; 1 is the suite's own"), yaxis=yaxis)


def terms_figure(history: History) -> go.Figure:
    epochs = [epoch.number for epoch in history.epochs]
    traces = []
    for name, colour in zip(history.epochs[0].terms, (BLUE, ORANGE), strict=False):
        traces.append(line(epochs, [epoch.terms[name] for epoch in history.epochs], name, colour, mode="lines+markers"))
    return figure(traces, 320, showlegend=True, xaxis=axis("Epoch"), yaxis=axis("Mean of the term", rangemode="tozero"))


def margin_figure(guaranteed: Tensor, measured: Tensor) -> go.Figure:
    top = 1.05 * float(guaranteed.max())
    points = dots(
        torch.stack([guaranteed, measured], dim=1)[measured.isfinite()].numpy(), "test examples", BLUE, size=6
    )
    xaxis = axis("Guaranteed margin, (d₂ − d₁)/2")
    yaxis = axis("Change that alters the class", rangemode="tozero")
    return figure([points, line([0, top], [0, top], "the guarantee", GREY, "dash")], 320, xaxis=xaxis, yaxis=yaxis)

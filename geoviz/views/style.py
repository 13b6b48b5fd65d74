"""What all figures share: a few building blocks."""

import html
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import plotly.graph_objects as go
import plotly.io
from numpy.typing import ArrayLike

from geoviz.palette import GREY

Spec = dict[str, Any]

BARE: Spec = {"visible": False, "fixedrange": True}  # an axis
SPACES = {"pixels": "pixel space", "pca": "PCA space", "vae": "the VAE's latent space"}
SPACES |= {"resnet": "pixel space, paired by a ResNet", "resnet-vae": "the VAE's latent space, paired by a ResNet"}


def text(user_text: str) -> str:
    """Plotly reads tags in its labels, so names must be escaped."""
    return html.escape(user_text, quote=False)


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity:.2f})"


def line(
    x: Sequence[float | None], y: Sequence[float | None], name: str, colour: str, dash: str = "solid", **more: Any
) -> Spec:
    style = {"color": colour, "width": 2.5 if dash == "solid" else 1.5, "dash": dash} | more.pop("line", {})
    label = text(name)
    trace = {"type": "scatter", "mode": "lines", "x": list(x), "y": list(y), "name": label, "legendgroup": label}
    return trace | {"line": style, "hoverlabel": {"namelength": -1}} | more


def band(x: Sequence[float], low: Sequence[float], high: Sequence[float], name: str, colour: str) -> Spec:
    outline = line([*x, *x[::-1]], [*high, *low[::-1]], name, colour, line={"width": 0})
    return outline | {"fill": "toself", "fillcolor": faded(colour, 0.16), "hoverinfo": "skip", "showlegend": False}


def axis(title: str, **more: Any) -> Spec:
    return {"title": {"text": text(title)}, "zeroline": False, "automargin": True} | more


def marker_line(x: float, label: str, colour: str = GREY) -> Spec:
    """A labelled vertical line, for a layout's shapes."""
    tag = {
        "text": text(label),
        "textposition": "end",
        "textangle": 0,
        "xanchor": "right",
        "yanchor": "top",
        "font": {"size": 11, "color": colour},
    }
    style = {"color": colour, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "y domain", "line": style, "label": tag}


class UncheckedFigure(go.Figure):
    """Plain data for `to_dict`. Plotly's checks and copies take longer than computing it; the tests validate it.

    Only `to_dict` and what builds on it see the data. `go.Figure(figure.to_dict())` can be read and changed.
    """

    def __init__(self, data: list[Spec], layout: Spec, frames: list[Spec] | None = None) -> None:
        super().__init__(layout={"template": {}}, _validate=False)
        self._plain: Spec = {"data": data, "layout": layout}
        if frames:
            self._plain["frames"] = frames

    def to_dict(self) -> Spec:
        return self._plain | {"layout": {"template": _template(plotly.io.templates.default)} | self._plain["layout"]}


@cache
def _template(name: str | None) -> Spec:
    return dict(plotly.io.templates[name or "none"].to_plotly_json())


def figure(traces: list[Spec], height: int = 380, frames: list[Spec] | None = None, **layout: Any) -> go.Figure:
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0}
    # No dragging, so that a finger scrolls the page.
    shared = {"height": height, "margin": {"l": 8, "r": 8, "t": 16, "b": 8}, "legend": legend, "dragmode": False}
    return UncheckedFigure(traces, shared | layout, frames)


def dots(points: ArrayLike, name: str, colour: str, **marker: Any) -> Spec:
    x, y = np.asarray(points, float).reshape(-1, 2).round(4).T.tolist()
    return line(x, y, name, colour, mode="markers", marker={"color": colour} | marker)


def links(starts: ArrayLike, ends: ArrayLike, name: str) -> Spec:
    """A faint line from each start to its end."""
    pairs = np.stack([np.asarray(starts, float), np.asarray(ends, float)], axis=2).round(3).tolist()
    x: list[float | None] = []
    y: list[float | None] = []
    for x_ends, y_ends in pairs:
        x += [*x_ends, None]  # None breaks the line.
        y += [*y_ends, None]
    return line(x, y, name, faded(GREY, 0.35), line={"width": 1}, hoverinfo="skip")


def ellipse(mean: ArrayLike, covariance: ArrayLike, name: str, colour: str, opacity: float) -> Spec:
    """At two standard deviations."""
    values, axes = np.linalg.eigh(np.asarray(covariance, float))
    turn = np.linspace(0, 2 * np.pi, 49)
    outline = np.asarray(mean) + 2 * np.stack([np.cos(turn), np.sin(turn)], axis=1) * values.clip(min=0) ** 0.5 @ axes.T
    x, y = outline.round(3).T.tolist()
    return line(
        x, y, name, colour, line={"width": 2}, fill="toself", fillcolor=faded(colour, opacity), hoverinfo="skip"
    )

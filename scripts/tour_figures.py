"""The tour's figures. Each has one slider, which scrubs computed frames in the browser."""

from collections.abc import Sequence

import plotly.graph_objects as go
import torch
from torch import Tensor

from geoviz.data.pictures import png_uri
from geoviz.evaluation.geodesic import PerformanceGeodesic
from geoviz.lessons.latent import FlatGeodesic
from geoviz.palette import BLUE, GREEN, GREY, ORANGE, VERMILION
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.settings import round_down
from geoviz.views.animation import scrubber
from geoviz.views.style import BARE, Spec, axis, dots, faded, figure, line, links

_HEIGHT = 520
_STRIP = 0.3  # of the height, for the pictures above a plot
_PLOT = [0, 0.58]
_SHORT = {"airplane": "plane", "automobile": "car"}  # so that ten names fit under their bars


def _strip(images: Sequence[Tensor] | Tensor, words: str) -> Spec:
    """A frame's layout: pictures side by side, and a line of text under them."""
    place = {"xref": "paper", "yref": "paper", "x": 0.5, "xanchor": "center", "yanchor": "top"}
    large = torch.cat(list(images), dim=2).repeat_interleave(3, dim=1).repeat_interleave(3, dim=2)
    return {
        "images": [place | {"source": png_uri(large), "y": 1, "sizex": 1, "sizey": _STRIP}],
        "annotations": [place | {"text": words, "y": 1 - _STRIP, "showarrow": False, "font": {"size": 15}}],
    }


def _scrubbed(fixed: list[Spec], frames: list[Spec], first: int, prefix: str, **layout: object) -> go.Figure:
    for frame in frames:
        frame["traces"] = [len(fixed) + index for index in range(len(frame["data"]))]
    opening = frames[first]
    return figure(
        fixed + opening["data"], _HEIGHT, frames, **layout | opening["layout"] | scrubber(frames, first, prefix)
    )


def attack_figure(
    sizes: Sequence[float], attacked: Tensor, shares: Tensor, label: int, names: Sequence[str], magnified: int
) -> go.Figure:
    shown = "" if magnified == 1 else f" (shown ×{magnified})"
    frames = []
    for eps, image, own in zip(sizes, attacked, shares, strict=True):
        words = f"{names[label]} + change{shown}: it sees <b>{names[own.argmax()]}</b>, {float(own.max()):.0%} sure"
        colours = [GREEN if each == label else VERMILION for each in range(len(own))]
        bars = {"type": "bar", "y": own.double().round(decimals=3).tolist(), "marker": {"color": colours}}
        layout = _strip([attacked[0], 0.5 + magnified * (image - attacked[0]), image], words)
        frames.append({"name": f"{eps:g}", "data": [bars], "layout": layout})
    fooled = next(index for index, own in enumerate(shares) if own[label] < 0.1)
    yaxis = axis("Confidence", domain=_PLOT, range=[0, 1], tickformat=".0%")
    xaxis = axis("", tickvals=list(range(len(names))), ticktext=[_SHORT.get(name, name) for name in names], tickangle=0)
    return _scrubbed([], frames, fooled, "size of the change, ε = ", xaxis=xaxis, yaxis=yaxis)


def pairing_figure(flat: FlatGeodesic, pairings: Sequence[Tensor]) -> go.Figure:
    frames = []
    for swaps, partners in enumerate(pairings):
        cost = float((flat.start - flat.end[partners]).square().sum(dim=1).mean())
        kind = {0: "random partners", len(pairings) - 1: "optimal"}.get(swaps, "better")
        note = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 1, "showarrow": False, "font": {"size": 15}}
        pairs = links(flat.start.numpy(), flat.end[partners].numpy(), "pairs") | {"line": {"color": GREEN, "width": 2}}
        layout = {"annotations": [note | {"text": f"mean squared distance <b>{cost:.1f}</b>: {kind}"}]}
        frames.append({"name": str(swaps), "data": [pairs], "layout": layout})
    points = torch.cat([flat.start, flat.end])
    ends = flat.path.frames(torch.tensor([0.0, 1.0])).flatten(0, 1)
    (left, low), (right, high) = (end.tolist() for end in points.aminmax(dim=0))
    size = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle"}
    size |= {"sizex": (right - left) / 11, "sizey": (high - low) / 11}
    images = [size | {"source": png_uri(d), "x": x, "y": y} for d, (x, y) in zip(ends, points.tolist(), strict=True)]
    ranges = {
        "xaxis": BARE | {"range": [1.15 * left, 1.15 * right]},
        "yaxis": BARE | {"range": [1.15 * low, 1.4 * high]},
    }
    return _scrubbed([], frames, 0, "swaps of partners: ", images=images, showlegend=False, **ranges)


def loss_figure(
    curves: dict[str, PerformanceGeodesic], samples: Tensor, logits: Tensor, names: Sequence[str]
) -> go.Figure:
    """The pictures carry the answers of the last curve's model."""
    last = list(curves.values())[-1]
    colours = (VERMILION, BLUE)
    fixed = [
        line(curve.t.tolist(), curve.loss.tolist(), name, colour)
        for (name, curve), colour in zip(curves.items(), colours, strict=False)
    ]
    fixed.append(line(last.t.tolist(), last.floor.tolist(), "the least possible", GREY, "dash"))
    frames = []
    for index, t in enumerate(last.t.tolist()):
        confidence, predicted = logits[index, :3].softmax(dim=1).max(dim=1)
        words = "sees " + ", ".join(
            f"<b>{names[label]}</b> ({share:.0%})"
            for label, share in zip(predicted.tolist(), confidence.tolist(), strict=True)
        )
        here = dots([(t, float(last.loss[index]))], "t", colours[len(curves) - 1], size=14) | {"showlegend": False}
        frames.append({"name": f"{t:.2f}", "data": [here], "layout": _strip(samples[index, :3], words)})
    legend = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": _PLOT[1] + 0.03, "yanchor": "top"}
    legend |= {"tracegroupgap": 0, "bgcolor": faded(GREY, 0)}
    top = 1.4 * max(float(curve.loss.max()) for curve in curves.values())
    axes = {"xaxis": axis("", range=[-0.02, 1.02]), "yaxis": axis("Loss", domain=_PLOT, range=[0, top])}
    near, far = (names[label] for label in last.classes)
    return _scrubbed(fixed, frames, int(last.loss.argmax()), f"from {near} to {far}, t = ", legend=legend, **axes)


def certificate_figure(certificates: Sequence[Certificate], copies: Tensor, names: Sequence[str]) -> go.Figure:
    draws = [each.settings.n for each in certificates]
    radii = [round_down(float(c.radii[0])) for c in certificates]
    frames = []
    for each, n, radius, noisy in zip(certificates, draws, radii, copies, strict=True):
        words = (
            f"{int(each.tally.votes[0]):,} of {n:,} vote <b>{names[each.tally.chosen[0]]}</b>: radius <b>{radius:g}</b>"
        )
        here = dots([(n, radius)], "n", ORANGE, size=14)
        frames.append({"name": str(n) if n < 1000 else f"{n // 1000}k", "data": [here], "layout": _strip(noisy, words)})
    axes = {"xaxis": axis("", type="log", dtick=1), "yaxis": axis("Proved radius", domain=_PLOT, rangemode="tozero")}
    return _scrubbed([line(draws, radii, "radius", BLUE)], frames, 4, "noisy copies: ", showlegend=False, **axes)

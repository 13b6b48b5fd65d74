"""A geodesic seen in its embedding, as filmstrips, and with a third class as a triangle."""

import html
import math
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import torch
from torch import Tensor

from geoviz.data.dataset import InputSpec
from geoviz.data.pictures import png_uri
from geoviz.evaluation.geodesic import t_grid
from geoviz.lessons.latent import Filmstrip, FlatGeodesic, Triangle
from geoviz.palette import BLUE, GREEN, GREY, ORANGE, VERMILION
from geoviz.views.animation import scrubber
from geoviz.views.frames import can_be_drawn, drawn
from geoviz.views.model_facts import short_name
from geoviz.views.picture_rows import Tile, filmstrip, picture_row
from geoviz.views.style import BARE, Spec, axis, dots, figure, line, links, text

_FRAMES = 21
_DECODED = 8
_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])


def _pictures(inputs: Tensor) -> list[Tensor]:
    """None of inputs that can't be drawn."""
    return list(drawn(inputs)) if can_be_drawn(InputSpec.of(inputs)) else []


def latent_figure(flat: FlatGeodesic, ends: Sequence[str]) -> go.Figure:
    def frame(t: float, decoded: Tensor) -> Spec:
        moving = dots(flat.start.lerp(flat.end, t).numpy(), "on their way", GREEN, size=8)
        place = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 1, "xanchor": "center", "sizex": 1, "sizey": 0.17}
        images = []
        if pictures := _pictures(decoded):
            images.append(place | {"source": png_uri(torch.cat(pictures, dim=2))})
        return {"name": f"{t:.2f}", "data": [moving], "traces": [3], "layout": {"images": images}}

    grid = t_grid(_FRAMES)
    frames = [frame(*each) for each in zip(grid.tolist(), flat.path[:_DECODED].frames(grid), strict=True)]
    middle = frames[_FRAMES // 2]
    traces = [
        links(flat.start.numpy(), flat.end.numpy(), "pairing"),
        dots(flat.start.numpy(), f"class {ends[0]}", BLUE, size=7, symbol="square"),
        dots(flat.end.numpy(), f"class {ends[1]}", ORANGE, size=8, symbol="triangle-up"),
        *middle["data"],
    ]
    bare = {"showticklabels": False, "showgrid": False}
    return figure(
        traces,
        height=480,
        frames=frames,
        xaxis=axis("Along the line between the class means", **bare),
        yaxis=axis("Widest direction across it", domain=[0, 0.82], **bare),
        **middle["layout"],
        **scrubber(frames, _FRAMES // 2),
    )


def filmstrip_html(strip: Filmstrip, names: Sequence[str], classes: tuple[int, int]) -> str:
    rows = zip(_pictures(strip.frames), strip.predicted, strip.confidence, strict=True)
    tiles = [
        Tile(
            png_uri(x),
            [f"{confidence:.0%}"],
            flagged=predicted not in classes,
            title=short_name(names[predicted]),
        )
        for x, predicted, confidence in rows
    ]
    return f'<div class="filmstrip"><b>{html.escape(strip.title)}</b>{filmstrip(tiles)}</div>'


def triangle_figure(triangle: Triangle, names: Sequence[str]) -> go.Figure:
    from scipy.interpolate import griddata

    x = np.linspace(0, 1, 101)
    y = np.linspace(0, _CORNERS[2, 1], 88)
    surface = griddata(triangle.weights.numpy() @ _CORNERS, triangle.losses.numpy(), tuple(np.meshgrid(x, y)), "cubic")
    heights = [[None if math.isnan(z) else z for z in row] for row in surface.round(3).tolist()]
    heat = {"type": "heatmap", "x": x.tolist(), "y": y.tolist(), "z": heights, "hoverinfo": "skip"}
    heat |= {"colorscale": "Viridis", "colorbar": {"title": {"text": "Loss"}, "thickness": 10, "len": 0.6}}
    *places, worst = (triangle.shown.numpy() @ _CORNERS).tolist()
    size = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle", "sizex": 0.1, "sizey": 0.1}
    pictures = zip(_pictures(triangle.samples), places, strict=False)
    labels = zip(names, (_CORNERS + np.array([[0, -0.09], [0, -0.09], [0, 0.09]])).tolist(), strict=True)
    edges = _CORNERS[[0, 1, 2, 0]].T.tolist()
    star = {"x": worst[0], "y": worst[1], "text": "★", "showarrow": False, "font": {"size": 26, "color": VERMILION}}
    return figure(
        [heat, line(edges[0], edges[1], "edges", GREY, line={"width": 5}, hoverinfo="skip")],
        height=480,
        showlegend=False,
        xaxis=BARE | {"range": [-0.08, 1.08]},
        yaxis=BARE | {"range": [-0.13, 1], "scaleanchor": "x"},
        images=[size | {"source": png_uri(image), "x": x, "y": y} for image, (x, y) in pictures],
        annotations=[
            star,
            *({"x": x, "y": y, "text": f"<b>{text(n)}</b>", "showarrow": False} for n, (x, y) in labels),
        ],
    )


def worst_html(triangle: Triangle, names: Sequence[str]) -> str:
    shares = [f"{weight:.0%} of {name}" for weight, name in zip(triangle.shown[-1].tolist(), names, strict=True)]
    lines = [*shares, f"loss {float(triangle.losses.max()):.2f}"]
    pictures = _pictures(triangle.samples[-1:])
    if not pictures:
        return html.escape(", ".join(lines))
    return picture_row([Tile(png_uri(pictures[0]), lines)], width=110)

"""A geodesic seen in its embedding, and as filmstrips."""

from collections.abc import Sequence
from typing import NamedTuple

import plotly.graph_objects as go
import torch
from torch import Tensor

from geoviz.data.pictures import png_uri
from geoviz.evaluation.geodesic import t_grid
from geoviz.figures.animation import scrubber
from geoviz.figures.gallery import Tile, picture_row
from geoviz.figures.style import BLUE, GREEN, GREY, ORANGE, Spec, axis, faded, figure, text
from geoviz.transport.geodesic import Geodesic

_FRAMES = 21
_DECODED = 8


class FlatGeodesic(NamedTuple):
    start: Tensor  # (rows, 2)
    end: Tensor
    path: Geodesic


class Filmstrip(NamedTuple):
    title: str
    frames: Tensor
    predicted: list[int]
    confidence: list[float]


def latent_figure(flat: FlatGeodesic, ends: Sequence[str]) -> go.Figure:
    def dots(points: Tensor, name: str, **marker: object) -> Spec:
        x, y = points.double().round(decimals=3).T.tolist()
        return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": text(name), "marker": marker}

    def frame(t: float, decoded: Tensor) -> Spec:
        moving = dots(flat.start.lerp(flat.end, t), "on their way", color=GREEN, size=8)
        place = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 1, "xanchor": "center", "sizex": 1, "sizey": 0.17}
        images = [place | {"source": png_uri(torch.cat(list(decoded), dim=2))}] if decoded.dim() == 4 else []
        return {"name": f"{t:.2f}", "data": [moving], "traces": [3], "layout": {"images": images}}

    grid = t_grid(_FRAMES)
    frames = [frame(*each) for each in zip(grid.tolist(), flat.path[:_DECODED].frames(grid), strict=True)]
    x, y = (
        [v for pair in torch.stack([flat.start[:, i], flat.end[:, i]], 1).tolist() for v in (*pair, None)]
        for i in (0, 1)
    )
    links = {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": "pairing", "hoverinfo": "skip"}
    middle = frames[_FRAMES // 2]
    traces = [
        links | {"line": {"color": faded(GREY, 0.35), "width": 1}},
        dots(flat.start, f"class {ends[0]}", color=BLUE, size=7, symbol="square"),
        dots(flat.end, f"class {ends[1]}", color=ORANGE, size=8, symbol="triangle-up"),
        *middle["data"],
    ]
    bare = {"showticklabels": False, "showgrid": False}
    return figure(
        traces,
        height=560,
        frames=frames,
        xaxis=axis("Along the line between the class means", **bare),
        yaxis=axis("Widest direction across it", domain=[0, 0.82], **bare),
        **middle["layout"],
        **scrubber(frames, _FRAMES // 2),
    )


def filmstrip_html(strip: Filmstrip, names: Sequence[str], classes: tuple[int, int]) -> str:
    rows = zip(strip.frames, strip.predicted, strip.confidence, strict=True)
    tiles = [Tile(png_uri(x), [names[seen], f"{sure:.0%}"], flagged=seen not in classes) for x, seen, sure in rows]
    return picture_row(tiles, wrap=False)

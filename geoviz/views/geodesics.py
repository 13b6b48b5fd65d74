"""Performance geodesics."""

from collections.abc import Sequence
from typing import Literal

import plotly.graph_objects as go
import torch

from geoviz.data.dataset import InputSpec
from geoviz.data.pictures import picture_uri
from geoviz.evaluation.geodesic import PerformanceGeodesic, t_grid
from geoviz.palette import GREY
from geoviz.transport.clouds import is_point_cloud
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.settings import EmbeddingSettings
from geoviz.views.frames import can_be_drawn, drawn
from geoviz.views.style import SPACES, Spec, axis, band, figure, line
from geoviz.views.wording import wording

Quantity = Literal["loss", "excess", "accuracy"]
_PICTURES_HEIGHT = 0.38  # of the figure
_PICTURE_SIDE = 128


def quantity_titles(labelled: bool) -> dict[Quantity, str]:
    return {"loss": "Loss", "excess": "Loss above the floor", "accuracy": wording(labelled).accuracy}


def geodesic_figure(
    curves: dict[str, PerformanceGeodesic],
    colours: dict[str, str],
    quantity: Quantity,
    pictures: list[str],
    ends: Sequence[str],
    labelled: bool = True,
) -> go.Figure:
    """Curves with bands of two standard errors, over the `path_pictures`."""
    traces = []
    for name, curve in curves.items():
        t = curve.t.tolist()
        values = getattr(curve, quantity)
        spread = 2 * (curve.accuracy_se if quantity == "accuracy" else curve.loss_se)
        traces += [band(t, (values - spread).tolist(), (values + spread).tolist(), name, colours[name])]
        traces += [line(t, values.tolist(), name, colours[name])]
        if quantity == "loss":
            peak = line([curve.worst_t], [float(values.max())], name, colours[name], showlegend=False, hoverinfo="skip")
            traces.append(peak | {"mode": "markers", "marker": {"size": 10, "color": colours[name]}})
    if quantity == "loss" and curve.labels == "mixed":
        traces.append(line(t, curve.floor.tolist(), "entropy floor", GREY, "dash"))
    ticks = ".0%" if quantity == "accuracy" else ""
    return figure(
        traces,
        height=470,
        # Room for the legend and the titles. Plotly draws everything again for each margin that it has to widen.
        margin={"l": 64, "r": 8, "t": 48, "b": 56},
        showlegend=True,
        hovermode="x",
        xaxis=axis(
            f"Position t, from {ends[0]} to {ends[1]}", range=[-0.05, 1.05], dtick=0.2, anchor="free", position=0
        ),
        yaxis=axis(
            quantity_titles(labelled)[quantity],
            domain=[_PICTURES_HEIGHT + 0.02 if pictures else 0, 1],
            rangemode="tozero",
            tickformat=ticks,
            hoverformat=ticks or ".2f",
        ),
        images=_placed(pictures),
    )


def path_pictures(path: Geodesic) -> list[str]:
    """For each of eleven positions, a picture of two typical pairs. There is none of inputs that can't be drawn."""
    if not can_be_drawn(path.embedding.spec):
        return []
    # Those of middling length.
    order = (path.end - path.start).norm(dim=1).argsort()
    frames = path[order[len(order) // 3 :][:2]].frames(t_grid(11))
    return [picture_uri(torch.cat(list(drawn(column, _PICTURE_SIDE)), dim=1)) for column in frames]


def path_words(settings: EmbeddingSettings, spec: InputSpec, barycentric_map: bool = False) -> str:
    """A sentence or two that say what the frames are."""
    space = SPACES[settings.embedding]
    if settings.embedding == "pixels" and spec.kind != "image":
        space = "the inputs' own space"
    if barycentric_map:
        return f"Each moves in {space} to the average of its partners, which is no real example."
    if settings.decoding == "move" and is_point_cloud(spec):
        return "Clouds are paired by their shapes, and each point travels straight to a point of the other cloud."
    if settings.decoding == "move" and spec.kind == "image":
        return (
            f"They are paired in {space}. Each image is stretched along a transport plan between its patches and its "
            "partner's, while their colours fade and the stronger detail stays."
        )
    if settings.moves_in == "pixels":
        return f"They move in {space}, so a frame is a blend of its two ends."
    if settings.decoding == "plain":
        return f"They move in {space}. Decoding is plain, as in the paper, so even the ends are only reconstructions."
    if settings.moves_in == "pca":
        return f"They are paired in {space}, and a frame is a blend of its two ends."
    return f"They move in {space}, and what the decoder loses is faded in, so both ends are real."


def _placed(pictures: list[str]) -> list[Spec]:
    place = {"xref": "x", "yref": "paper", "xanchor": "center", "yanchor": "bottom", "y": 0}
    place |= {"sizex": 0.096, "sizey": _PICTURES_HEIGHT}
    return [place | {"source": picture, "x": index / (len(pictures) - 1)} for index, picture in enumerate(pictures)]

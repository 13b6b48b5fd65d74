"""A run's history."""

import plotly.graph_objects as go

from geoviz.training.records import History
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.style import axis, faded, figure, line


def loss_figure(history: History, epochs: int, colour: str) -> go.Figure:
    x, y = zip(*history.losses, strict=True) if history.losses else ((), ())
    return figure(
        [line(x, y, "loss", colour, line={"width": 1.5}, mode="lines" if len(x) > 9 else "lines+markers")],
        height=210,
        showlegend=False,
        xaxis=axis("Epoch", range=[0, epochs]),
        yaxis=axis("Training loss", rangemode="tozero"),
    )


def accuracy_figure(history: History, epochs: int, colour: str) -> go.Figure:
    x = [epoch.number for epoch in history.epochs]
    y = [epoch.accuracy for epoch in history.epochs]
    fixed_range = {} if len(set(y)) > 1 else {"range": [0, 1]}
    return figure(
        [line(x, y, "accuracy", colour, mode="lines+markers", cliponaxis=False)],
        height=210,
        showlegend=False,
        xaxis=axis("Epoch", range=[0, epochs]),
        yaxis=axis(
            f"{history.watched.capitalize()} accuracy",
            tickformat=".1%",
            **fixed_range,
        ),
    )


def flattening_figure(history: History, colour: str) -> go.Figure:
    """The performance geodesic after each epoch, the later the stronger."""
    epochs = [epoch for epoch in history.epochs if epoch.geodesic]
    shown = epochs[:-1][:: max(1, len(epochs) // 12)] + epochs[-1:]
    traces = []
    for rank, epoch in enumerate(shown, start=1):
        t = [i / (len(epoch.geodesic) - 1) for i in range(len(epoch.geodesic))]
        latest = rank == len(shown)
        shade = faded(colour, 1 if latest else 0.25 + 0.4 * rank / len(shown))
        style = {"width": 3.5 if latest else 1.3, "dash": "dot" if rank == 1 and not latest else "solid"}
        traces.append(
            line(t, epoch.geodesic, f"epoch {epoch.number}", shade, line=style, showlegend=latest or rank == 1)
        )
    xaxis = axis("Position t, from one class to another", range=[0, 1])
    return figure(traces, height=290, showlegend=True, xaxis=xaxis, yaxis=axis("Loss", rangemode="tozero"))


def samples_html(history: History) -> str:
    names = (*history.class_names, "NaN")
    tiles = []
    samples = history.samples.items if history.samples else []
    for each in samples:
        near, far = each.classes
        caption = [f"{names[near]} → {names[far]}", f"t = {each.t:.2g}", f"sees {names[each.predicted]}"]
        tiles.append(Tile(each.picture, caption, flagged=each.predicted not in each.classes))
    return picture_row(tiles)


def comparison_figure(histories: dict[str, History], colours: dict[str, str]) -> go.Figure:
    traces = [
        line(
            [e.number for e in each.epochs],
            [e.accuracy for e in each.epochs],
            name,
            colours[name],
            mode="lines+markers",
        )
        for name, each in histories.items()
    ]
    return figure(
        traces,
        340,
        showlegend=True,
        xaxis=axis("Epoch"),
        yaxis=axis("Accuracy during training", tickformat=".1%", rangemode="nonnegative"),
    )

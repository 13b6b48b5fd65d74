"""Gaussians on the move: the geodesic beside the mixture, the worst case in a ball, and the regulariser's path."""

import numpy as np
import plotly.graph_objects as go

from geoviz.palette import BLUE, GREEN, GREY, ORANGE, VERMILION
from geoviz.theory.regularization import RegularizerPath
from geoviz.theory.transport import GaussianTransport
from geoviz.theory.worst_case import WorstCase
from geoviz.views.animation import scrubber
from geoviz.views.style import BARE, axis, dots, ellipse, faded, figure, line, links, marker_line
from geoviz.views.theory import error_axis, simulated

_HEIGHT = 360  # leaves room on a projector for a formula above and a misprint below
_RIGHT_PANEL = {"xaxis": "x2", "yaxis": "y2", "showlegend": False}


def transport_figure(result: GaussianTransport) -> go.Figure:
    """Ellipses are two standard deviations. In the mixture a growing share of the points jumps."""
    starts, ends = np.array(result.starts), np.array(result.ends)
    first, last = ((result.means[i], result.covariances[i]) for i in (0, -1))
    fixed = [links(starts, ends, "the map"), ellipse(*first, "start", BLUE, 0), ellipse(*last, "end", ORANGE, 0)]
    frames = []
    for t, mean, covariance in zip(result.t, result.means, result.covariances, strict=True):
        jumped = np.arange(len(starts))[:, None] < t * len(starts)
        data = [
            ellipse(mean, covariance, "at t", GREEN, 0.25),
            dots(starts + t * (ends - starts), "points", GREEN, size=5) | {"showlegend": False},
            ellipse(*first, "start", BLUE, 0.4 * (1 - t)) | _RIGHT_PANEL,
            ellipse(*last, "end", ORANGE, 0.4 * t) | _RIGHT_PANEL,
            dots(np.where(jumped, ends, starts), "points", GREEN, size=5) | _RIGHT_PANEL,
        ]
        frames.append({"name": f"{t:.2f}", "data": data, "traces": list(range(len(fixed), len(fixed) + len(data)))})
    x_limit = 1.05 * max(abs(x) for trace in fixed for x in trace["x"] if x is not None)
    y_limit = 1.05 * max(abs(y) for trace in fixed for y in trace["y"] if y is not None)
    panel = {"xref": "paper", "yref": "paper", "y": 1, "xanchor": "center", "yanchor": "top", "showarrow": False}
    return figure(
        [*fixed, *frames[10]["data"]],  # type: ignore[list-item]
        height=420,
        frames=frames,
        xaxis=BARE | {"range": [-x_limit, x_limit], "domain": [0, 0.49]},
        yaxis=BARE | {"range": [-y_limit, y_limit], "scaleanchor": "x"},
        xaxis2=BARE | {"range": [-x_limit, x_limit], "domain": [0.51, 1], "anchor": "y2"},
        yaxis2=BARE | {"range": [-y_limit, y_limit], "anchor": "x2", "scaleanchor": "x2"},
        annotations=[panel | {"x": 0.25, "text": "<b>Geodesic</b>"}, panel | {"x": 0.75, "text": "<b>Mixture</b>"}],
        **scrubber(frames, 10),
    )


def ball_figure(result: WorstCase, printed: bool) -> go.Figure:
    settings = result.settings
    worst = result.worst
    size = 1.1 * max(settings.mu_norm + settings.eps, settings.sigma + settings.eps)
    traces = [
        ellipse((settings.mu_norm, settings.sigma), np.eye(2) * settings.eps**2 / 4, "the ball", BLUE, 0.12),
        line([0, 9 * size * worst.mean / worst.sd], [0, 9 * size], "equal error", GREY, "dot"),
        line([settings.mu_norm, -settings.mu_norm], [settings.sigma] * 2, "the geodesic", GREEN, "dash"),
        dots([(settings.mu_norm, settings.sigma)], "the class", BLUE, size=11),
        dots([(worst.mean, worst.sd)], "the worst", VERMILION, size=15, symbol="star"),
    ]
    left = 0.0
    if printed:
        traces.append(dots([(result.printed.mean, settings.sigma)], "as printed", ORANGE, size=12, symbol="x"))
        left = min(0, result.printed.mean)
    left -= 0.05 * size
    xaxis = axis("Mean along μ", range=[left, size], constrain="domain")
    yaxis = axis("Spread along μ", range=[0, size], scaleanchor="x", constrain="domain")
    return figure(traces, height=_HEIGHT, xaxis=xaxis, yaxis=yaxis)


def minimax_figure(result: WorstCase, printed: bool) -> go.Figure:
    traces = [
        line(result.eps, result.errors, "worst in the ball", VERMILION),
        simulated(result.simulated_eps, result.simulated, result.standard_error, "worst in the ball", VERMILION),
        line(result.eps, result.shift_only_errors, "on the geodesic", GREEN, "dash"),
    ]
    if printed:
        traces.append(line(result.eps, result.printed_errors, "as printed", ORANGE, "dot"))
    shapes = [marker_line(result.settings.eps, "ε")]
    return figure(traces, height=_HEIGHT, xaxis=axis("Ball's radius ε"), yaxis=error_axis(traces), shapes=shapes)


def path_figure(result: RegularizerPath, printed: bool) -> go.Figure:
    traces = [line(result.lambda1, result.norms, "the minimiser", BLUE)]
    if printed:
        traces.append(line(result.lambda1, result.printed_norms, "as printed", ORANGE, "dot"))
    traces.append(dots([(max(result.settings.lambda1, result.lambda1[0]), result.norm)], "your λ₁", BLUE, size=12))
    xaxis = axis("Regulariser weight λ₁", type="log", dtick=1)
    return figure(traces, height=_HEIGHT, xaxis=xaxis, yaxis=axis("Length of θ", rangemode="tozero"))


def linear_loss_figure(result: RegularizerPath) -> go.Figure:
    traces = [
        line(result.t, result.unregularized_loss, "λ₁ = 0", faded(GREY, 0.9), "dash"),
        line(result.t, result.loss, "regularised", BLUE),
        simulated(result.t[::4], result.simulated, result.standard_error, "regularised", BLUE),
    ]
    return figure(traces, height=_HEIGHT, xaxis=axis("Position t"), yaxis=axis("Loss along the geodesic"))

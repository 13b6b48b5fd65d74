"""The Gaussian model's errors."""

import plotly.graph_objects as go

from geoviz.figures.style import BLUE, GREY, ORANGE, Spec, axis, figure, line, marker_line
from geoviz.theory.curves import TheoryCurves
from geoviz.theory.gaussian_model import ErrorKind

AXES = {"t": "Position t", "eps": "Attack ε", "n0": "Real samples n₀", "ratio": "Synthetic per real, mₐ"}


def error_figure(result: TheoryCurves, kind: ErrorKind) -> go.Figure:
    """Closed forms as lines, under Monte Carlo points with bars of two standard errors."""
    traces, against = [], result.settings.against
    for curve in (curve for curve in result.curves if curve.kind == kind):
        name, colour, symbol = ("augmented", BLUE, "circle") if curve.augmented else ("plain", ORANGE, "square")
        bars = {"array": [2 * error for error in curve.standard_error], "thickness": 1, "width": 3, "color": colour}
        points: Spec = {"mode": "markers", "marker": {"color": colour, "size": 6, "symbol": symbol}, "error_y": bars}
        traces.append(line(result.x, curve.closed_form, name, colour))
        traces.append(line(result.simulated_x, curve.simulated, name, colour, showlegend=False, **points))
    traces.append(line(result.x, result.best_possible[kind], "θ = μ", GREY, "dash"))
    values = [value for trace in traces for value in trace["y"]]
    wide = min(values) > 0 and max(values) > 300 * min(values)
    scale = {"type": "log", "exponentformat": "power"} if wide else {"tickformat": ".3~g"}
    break_even = [marker_line(result.break_even_t, "break-even")] if against == "t" and result.break_even_t else []
    xaxis = axis(AXES[against], **({"type": "log", "tickvals": [1, 3, 10, 30, 100]} if against == "n0" else {}))
    return figure(traces, height=280, xaxis=xaxis, yaxis=axis("Error", **scale), shapes=break_even)

"""The Gaussian model's errors, and where augmentation lowers them."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from geoviz.palette import BLUE, GREY, ORANGE, VERMILION
from geoviz.theory.benefit import Benefit, Simulated
from geoviz.theory.curves import TheoryCurves
from geoviz.theory.gaussian_model import SMALLEST, ErrorKind
from geoviz.theory.settings import Source, TheorySettings
from geoviz.views.style import Spec, axis, faded, figure, line, marker_line


def simulated(x: Sequence[float], y: Sequence[float], errors: Sequence[float], name: str, colour: str) -> Spec:
    """Monte Carlo points, with bars of two standard errors."""
    bars = {"array": [2 * error for error in errors], "thickness": 1, "width": 3, "color": colour}
    marker = {"color": colour, "size": 7, "symbol": "square" if colour == ORANGE else "circle"}
    return line(x, y, name, colour, showlegend=False, mode="markers", marker=marker, error_y=bars)


def error_axis(traces: list[Spec], title: str = "Error") -> Spec:
    """Logarithmic if the traces span orders of magnitude. Their lines are then clipped at `SMALLEST`."""
    values = [max(value, SMALLEST) for trace in traces if trace["mode"] == "lines" for value in trace["y"]]
    if min(values) > 1e-4 and max(values) < 300 * min(values):
        return axis(title, tickformat=".3~g")
    for trace in traces:
        if trace["mode"] == "lines":
            trace["y"] = [max(value, SMALLEST) for value in trace["y"]]
    low, high = np.log10([min(values), max(values)])
    room = max(0.3, 0.05 * (high - low))
    return axis(title, type="log", exponentformat="power", range=[low - room, high + room], hoverformat=".3~e")


def error_figure(result: TheoryCurves, kind: ErrorKind) -> go.Figure:
    traces = []
    against = result.settings.against
    for curve in result.curves:
        if curve.kind != kind:
            continue
        name, colour = ("augmented", BLUE) if curve.augmented else ("plain", ORANGE)
        traces.append(line(result.x, curve.closed_form, name, colour))
        traces.append(simulated(result.simulated_x, curve.simulated, curve.standard_error, name, colour))
    traces.append(line(result.x, result.best_possible[kind], "θ = μ", GREY, "dash"))
    break_even = [marker_line(result.break_even_t, "break-even")] if against == "t" and result.break_even_t else []
    ticks = {"type": "log", "tickvals": [1, 3, 10, 30, 100, 300]} if against in ("n0", "dim") else {}
    xaxis = axis(str(TheorySettings.model_fields[against].title), **ticks)
    return figure(traces, height=420, xaxis=xaxis, yaxis=error_axis(traces), shapes=break_even)


def _significant_sign(point: Simulated) -> int:
    """The sign of the change, or 0 if it is within two standard errors."""
    if abs(point.change) > 2 * point.standard_error:
        return int(np.sign(point.change))
    return 0


def benefit_figure(result: Benefit, source: Source) -> go.Figure:
    """Colours are the closed form, and marks say what simulation finds."""
    limit = max(0.01, float(np.abs(np.log(result.maps["independent"].factor)).max()))
    ticks = np.linspace(-limit, limit, 5)
    benefit_map = result.maps[source]
    heat = {"type": "heatmap", "x": result.t, "y": result.ratios, "z": np.log(benefit_map.factor).round(4).tolist()}
    heat |= {"zmin": -limit, "zmax": limit, "zsmooth": "fast", "hoverinfo": "skip"}
    heat["colorscale"] = [[0, BLUE], [0.5, faded(GREY, 0.15)], [1, VERMILION]]
    heat["colorbar"] = {"thickness": 10, "tickvals": ticks.tolist(), "ticktext": [f"×{v:.2g}" for v in np.exp(ticks)]}
    traces = [heat]
    for name, sign, symbol in (("helps", -1, "triangle-down"), ("no change", 0, "circle"), ("hurts", 1, "triangle-up")):
        found = [point for point in benefit_map.simulated if _significant_sign(point) == sign]
        if not found:
            continue
        marker = {"symbol": symbol, "size": 11 if sign else 7, "color": "white", "line": {"color": "#333", "width": 1}}
        notes: Spec = {
            "text": [f"{point.change:+.3g} ± {2 * point.standard_error:.2g}" for point in found],
            "hoverinfo": "text",
        }
        x = [point.t for point in found]
        y = [point.ratio for point in found]
        traces.append(line(x, y, name, GREY, mode="markers", marker=marker, **notes))
    if source == "independent":
        traces.append(line(result.break_even_t, result.ratios, "break-even", GREY, line={"width": 3}, showlegend=False))
    xaxis = axis("Position t", range=[0, 0.5])
    yaxis = axis("Synthetic per real, mₐ", range=[0, 10], showgrid=False)
    return figure(traces, height=400, showlegend=True, xaxis=xaxis, yaxis=yaxis)

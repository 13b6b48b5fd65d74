"""Certified accuracy against radius."""

import itertools
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.palette import MORE_COLOURS
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.settings import round_down
from geoviz.sweeps.published import Overlay
from geoviz.views.style import axis, band, figure, line, marker_line
from geoviz.views.wording import wording


def certificate_figure(
    certificates: dict[str, Certificate],
    colours: dict[str, str],
    overlays: Sequence[Overlay] = (),
    labelled: bool = True,
) -> go.Figure:
    """Certified accuracy in its 95% sampling band. Until it is finished, a dotted line shows its upper bound."""
    traces = []
    largest_radii = sorted({each.settings.largest_radius for each in certificates.values()})
    for name, each in certificates.items():
        radii = list(each.settings.radii or np.linspace(0, each.settings.largest_radius, 121).tolist())
        proved = [each.accuracy_at(radius) for radius in radii]
        low, high = zip(*(wilson_interval(rate, len(each.labels)) for rate in proved), strict=True)
        # Between two radii, only the larger one's accuracy is known to hold.
        shape = {"mode": "lines+markers", "line": {"width": 1}} if each.settings.radii else {"line": {"shape": "vh"}}
        traces += [band(radii, low, high, name, colours[name]), line(radii, proved, name, colours[name], **shape)]
        if not each.finished:
            upper_bound = [rate + each.open_at(radius) for rate, radius in zip(proved, radii, strict=True)]
            traces.append(line(radii, upper_bound, name, colours[name], "dot", showlegend=False, hoverinfo="skip"))
    for other, colour in zip(overlays, itertools.cycle(MORE_COLOURS), strict=False):
        marks = {"mode": "lines+markers", "marker": {"symbol": "diamond-open"}} if len(other.radii) < 20 else {}
        traces.append(line(other.radii, other.accuracies, other.name, colour, "dash", **marks))
    widest = max([*largest_radii, *(other.radii[-1] for other in overlays)], default=1)
    return figure(
        traces,
        height=400,
        showlegend=True,
        hovermode="x",
        xaxis=axis("ℓ2 radius, in pixel units", range=[0, 1.04 * widest], hoverformat=".2f"),
        yaxis=axis(
            wording(labelled).certified_accuracy, range=[0, 1.08], dtick=0.2, tickformat=".0%", hoverformat=".1%"
        ),
        shapes=[marker_line(radius, f"n proves at most {round_down(radius):g}") for radius in largest_radii],
    )

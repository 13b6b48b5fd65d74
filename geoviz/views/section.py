"""A part of a report, which the page and the HTML file both show."""

from dataclasses import dataclass

import plotly.graph_objects as go

from geoviz.views.table import Table


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str  # plain text
    figure: go.Figure | None = None
    html: str = ""
    table: Table | None = None
    wide: bool = False  # whether it takes both columns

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
    table_folded: bool | None = None  # by default, if there is a figure

    @property
    def folds_its_table(self) -> bool:
        return self.figure is not None if self.table_folded is None else self.table_folded

"""Other people's certified accuracy, to draw beside ours: published rows, and logs."""

import numpy as np
import streamlit as st

from app.widgets import layout
from app.widgets.fields import IN_URL
from geoviz.smoothing.logs import MAX_MEGABYTES, read_log
from geoviz.smoothing.settings import round_down
from geoviz.sweeps.published import Overlay, published_table
from geoviz.views.table import Cell, Table

_MOST_CURVES = 8
_TABLES = {"MNIST": "table-5", "CIFAR-10": "table-4"}
_PROTOCOL = "n = 100,000, and 90 epochs of `lenet` on MNIST or a ResNet-110 on CIFAR-10"


def choose_overlays() -> list[Overlay]:
    return _published_overlays() + _log_overlays()


def _published_overlays() -> list[Overlay]:
    rows = {
        f"{data} {row.place['variant']} σ={row.place['sigma']}": row.figures
        for data, table in _TABLES.items()
        for row in sorted(published_table(table).rows, key=lambda row: -float(row.place["sigma"]))
    }
    chosen = st.multiselect(
        "Published rows", list(rows), key="published", max_selections=_MOST_CURVES, select_all=False, **IN_URL
    )
    st.caption(f"From Tables 4 and 5 of Zhu et al., with {_PROTOCOL}. A smaller n proves less, so compare at equal n.")
    overlays = [
        Overlay(f"{name} (published)", [float(r.removeprefix("r = ")) for r in rows[name]], list(rows[name].values()))
        for name in chosen
    ]
    if chosen:
        heads = list(dict.fromkeys(head for name in chosen for head in rows[name]))
        printed: list[list[Cell]] = [[name, *map(rows[name].get, heads)] for name in chosen]
        layout.table(Table(["Published", *heads], printed, dict.fromkeys(heads, ".1%")), "published-rows")
    return overlays


def _log_overlays() -> list[Overlay]:
    label = "Logs in Cohen's TSV format"
    files = st.file_uploader(label, accept_multiple_files=True, key="logs", max_upload_size=MAX_MEGABYTES)
    if len(files) > _MOST_CURVES:
        st.warning(f"Only the first {_MOST_CURVES} of the {len(files)} logs are shown.")
    overlays = []
    lines: list[list[Cell]] = []
    for file in files[:_MOST_CURVES]:
        with layout.explaining_errors():
            log = read_log(file.getvalue(), file.name)
            radii = np.linspace(0, max(0.0, log.radii.max()), 121).tolist()
            overlays.append(Overlay(f"{file.name} (log)", radii, [log.accuracy_at(radius) for radius in radii]))
            lines.append([file.name, len(log.radii), log.accuracy_at(0), round_down(log.average_radius)])
    if lines:
        layout.table(Table(["Log", "Images", "r = 0", "Average radius"], lines, {"r = 0": ".1%"}), "log-summary")
    return overlays

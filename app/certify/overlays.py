"""Other people's certified accuracy, to draw beside ours: published rows, and logs."""

from pathlib import Path

import numpy as np
import streamlit as st

from app.server import visitor
from app.widgets import layout
from app.widgets.fields import IN_URL
from geoviz.errors import UserError
from geoviz.library.uploads import keep_log, kept_logs
from geoviz.smoothing.logs import MAX_MEGABYTES, Log, read_log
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
        layout.wide_table(Table(["Published", *heads], printed, dict.fromkeys(heads, ".1%")), "published-rows")
    return overlays


def _keep_uploads() -> None:
    """Each log that can be read is stored and chosen. A new key empties the uploader."""
    files = st.session_state[_uploader_key()]
    st.session_state["_log_uploads"] = st.session_state.get("_log_uploads", 0) + 1
    problems = st.session_state["_log_problems"] = []
    chosen = list(st.session_state.get("logs", []))
    for file in files:
        try:
            visitor.check_upload(file.size)
            chosen.append(keep_log(visitor.store(), file.name, file.getvalue()))
        except (UserError, OSError) as error:
            problems.append(str(error))
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > _MOST_CURVES:
        problems.append(f"All are kept, but only {_MOST_CURVES} logs are shown at once. Choose them under Your logs.")
    st.session_state.logs = chosen[-_MOST_CURVES:]


def _uploader_key() -> str:
    return f"log-files-{st.session_state.get('_log_uploads', 0)}"


@st.cache_resource(max_entries=32, show_spinner=False)
def _read(path: Path, version: int) -> Log:
    return read_log(path.read_bytes(), path.name)


def _log_overlays() -> list[Overlay]:
    st.file_uploader(
        "Logs in Cohen's TSV format",
        accept_multiple_files=True,
        key=_uploader_key(),
        on_change=_keep_uploads,
        max_upload_size=MAX_MEGABYTES,
    )
    for problem in st.session_state.get("_log_problems", []):
        st.error(layout.message(problem))
    paths = kept_logs(visitor.store())
    if not paths:
        return []
    names = st.multiselect(
        "Your logs", list(paths), key="logs", max_selections=_MOST_CURVES, select_all=False, **IN_URL
    )
    overlays = []
    lines: list[list[Cell]] = []
    for name in names:
        with layout.explaining_errors():
            log = _read(paths[name], paths[name].stat().st_mtime_ns)
            radii = np.linspace(0, max(0.0, log.radii.max()), 121).tolist()
            overlays.append(Overlay(f"{name} (log)", radii, [log.accuracy_at(radius) for radius in radii]))
            lines.append([name, len(log.radii), log.accuracy_at(0), round_down(log.average_radius)])
    if lines:
        layout.table(Table(["Log", "Images", "r = 0", "Average radius"], lines, {"r = 0": ".1%"}), "log-summary")
    return overlays

"""The playground's points: generated, drawn or uploaded.

A drawing and a CSV each have their own place in the URL, so both are still there after a look at other points.
"""

import tempfile
from pathlib import Path

import streamlit as st
import torch

from app.widgets import layout
from geoviz.data import planar
from geoviz.data.dataset import Split
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.lessons.playground import PlaygroundSettings
from geoviz.views.model_facts import short_name

DRAWN = "draw your own"
UPLOADED = "your CSV"
BRUSHES = 3
_KEYS = {DRAWN: "drawn_points", UPLOADED: "csv_points"}
_NAMES_KEY = "csv_classes"
_LARGEST_CSV_MB = 20


def points_for(source: str, settings: PlaygroundSettings) -> Split:
    own_points = {name: _linked_points(key) for name, key in _KEYS.items()}
    st.session_state[_NAMES_KEY] = st.query_params.get_all(_NAMES_KEY)  # for the link check
    if source in own_points:
        return own_points[source]
    return planar.generated(source, settings.spread, settings.seed)


def _linked_points(key: str) -> Split:
    if key not in st.query_params:
        key = "points"  # as in the links that version 0.1 made
    text = st.query_params.get(key, "")
    points = planar.decoded(text)
    if points is None:
        return Split(torch.zeros(0, 2), torch.zeros(0, dtype=torch.long))
    st.session_state[key] = text  # for the link check
    return points


def class_names(source: str) -> list[str]:
    """For each class that there can be. A number reads as "class 3"."""
    names = st.query_params.get_all(_NAMES_KEY)[: planar.MAX_CLASSES] if source == UPLOADED else []
    names += map(str, range(len(names), planar.MAX_CLASSES))
    return [f"class {name}" if name.lstrip("-").isdigit() else short_name(name) for name in names]


def keep_drawn(rows: list[list[float]]) -> None:
    values = torch.tensor(rows[: planar.MAX_POINTS], dtype=torch.float32).view(-1, 3).nan_to_num()
    labels = values[:, 2].long().clamp(0, planar.MAX_CLASSES - 1)
    st.query_params[_KEYS[DRAWN]] = planar.encoded(Split(values[:, :2], labels))


def upload_failed() -> bool:
    return isinstance(st.session_state.get("_csv_note"), UserError)


def offer_upload() -> None:
    label = "A CSV with the columns x, y and label"
    st.file_uploader(label, key="csv", on_change=_read_upload, max_upload_size=_LARGEST_CSV_MB)
    note = st.session_state.get("_csv_note")
    if upload_failed():
        st.error(layout.message(str(note)))
    elif note:
        st.caption(layout.message(note))


def _read_upload() -> None:
    """A file that is refused leaves the points as they were."""
    st.session_state["_csv_note"] = ""
    file = st.session_state.csv
    if not file:
        return
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "points.csv")
            path.write_bytes(file.getvalue())
            data = load_dataset(path)
        points, scaling = planar.scaled_to_plane(data)
    except UserError as error:
        st.session_state["_csv_note"] = UserError(str(error).replace("points.csv", file.name))
        return
    st.query_params[_KEYS[UPLOADED]] = planar.encoded(points)
    st.query_params[_NAMES_KEY] = [short_name(name) for name in data.class_names]
    sentences = [f"{len(points):,} of {len(data.test):,} points.", scaling, *data.notes]
    st.session_state["_csv_note"] = " ".join([*sentences, "A link to this page holds the points and the class names."])

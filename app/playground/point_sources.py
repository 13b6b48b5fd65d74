"""The playground's points: generated, drawn or uploaded. The last two live in the URL, like any other setting."""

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

DRAWN = "draw your own"
UPLOADED = "your CSV"
_LARGEST_CSV_MB = 20


def points_for(shape: str, settings: PlaygroundSettings) -> Split:
    if shape in planar.SHAPES:
        st.query_params.pop("points", None)
        return planar.generated(shape, settings.spread, settings.seed)
    if shape == UPLOADED:
        _offer_upload()
    text = st.query_params.get("points", "")
    points = planar.decoded(text)
    if points is None:
        return Split(torch.zeros(0, 2), torch.zeros(0, dtype=torch.long))
    st.session_state.points = text  # for the link check
    return points


def keep_drawn(rows: list[list[float]]) -> None:
    values = torch.tensor(rows[-planar.MAX_POINTS :], dtype=torch.float32).view(-1, 3).nan_to_num()
    st.query_params["points"] = planar.encoded(Split(values[:, :2], values[:, 2].long().clamp(0, 2)))


def _offer_upload() -> None:
    label = "A CSV with the columns x, y and label"
    st.file_uploader(label, key="csv", on_change=_read_upload, max_upload_size=_LARGEST_CSV_MB)
    note = st.session_state.get("_csv_note")
    if isinstance(note, UserError):
        st.error(layout.plain(str(note)))
    elif note:
        st.caption(layout.plain(note))


def _read_upload() -> None:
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
        st.query_params.pop("points", None)
        return
    st.query_params["points"] = planar.encoded(points)
    sentences = [f"{len(points):,} of {len(data.test):,} points.", scaling, *data.notes]
    if any(str(index) != name for index, name in enumerate(data.class_names)):
        classes = ", ".join(f"{index} is {name}" for index, name in enumerate(data.class_names))
        sentences.append(f"Class {classes}.")
    st.session_state["_csv_note"] = " ".join([*sentences, "A link to this page holds the points."])

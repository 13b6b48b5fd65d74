"""Bringing one's own data."""

import streamlit as st

from app.server import visitor
from app.widgets import layout
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.library.uploads import keep_data
from geoviz.views.data import class_counts, class_pictures

_HELP = "An .npz with Keras's keys, a .zip with a folder for each class, or a CSV with a label and pixels on each row."


def data_uploader() -> None:
    """A file that can be read becomes the page's chosen `data`."""

    def keep() -> None:
        st.session_state["_data_problem"] = ""
        if file := st.session_state.data_file:
            try:
                visitor.check_upload(file.size)
                st.session_state.data = keep_data(visitor.uploads_folder(), file.name, file.getvalue())
            except (UserError, OSError) as error:
                st.session_state["_data_problem"] = str(error)

    st.file_uploader("Labelled images or shapes", key="data_file", on_change=keep, help=_HELP)
    if problem := st.session_state.get("_data_problem"):
        st.error(layout.plain(problem))


def data_preview(data: Dataset) -> None:
    shape = " × ".join(map(str, data.spec.shape))
    st.caption(f"{layout.plain(data.title)}: inputs of {shape}, in {len(data.class_names)} classes.")
    for note in data.notes:
        st.caption(layout.plain(note))
    st.html(class_pictures(data))
    layout.table(class_counts(data), "class-counts", height=220)

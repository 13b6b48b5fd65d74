"""Bringing one's own data."""

import streamlit as st

from app.server import visitor
from app.widgets import layout
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.library.uploads import keep_data_files
from geoviz.views.data import class_counts, class_pictures

_HELP = (
    "Photographs, with or without a CSV of their labels; a .zip with a folder for each class; an .npz with Keras's "
    "keys; or a CSV with a label and pixels on each row."
)


def data_uploader() -> None:
    """A file that can be read becomes the page's chosen `data`."""

    def keep() -> None:
        st.session_state["_data_problem"] = ""
        if files := st.session_state.data_file:
            try:
                visitor.check_upload(sum(file.size for file in files))
                uploads = [(file.name, file.getvalue()) for file in files]
                st.session_state.data = visitor.as_listed(keep_data_files(visitor.uploads_folder(), uploads))
            except (UserError, OSError) as error:
                st.session_state["_data_problem"] = str(error)

    st.file_uploader("Images or shapes", accept_multiple_files=True, key="data_file", on_change=keep, help=_HELP)
    if problem := st.session_state.get("_data_problem"):
        st.error(layout.message(problem))


def data_preview(data: Dataset) -> None:
    shape = " × ".join(map(str, data.spec.shape))
    inputs = "photographs" if data.are_photographs else f"inputs of {shape}"
    labels = f"in {len(data.class_names)} classes" if data.labelled else "with no labels"
    st.caption(f"{layout.plain(data.title)}: {inputs}, {labels}.")
    for note in data.notes:
        st.caption(layout.message(note))
    if pictures := class_pictures(data):
        st.html(pictures)
    layout.table(class_counts(data), "class-counts", height=220)

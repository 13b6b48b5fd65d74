"""Bringing a model to the Inspect page: its files, or its name on the hub."""

from pathlib import Path

import streamlit as st

from app.inspection.corrections import start_import
from app.server import visitor
from app.widgets import layout
from geoviz.checkpoints.model_folder import IncompleteModelError
from geoviz.library import hub
from geoviz.library.import_history import as_last_time
from geoviz.library.model_files import ModelFile, find_model
from geoviz.library.uploads import Upload, is_data_set, is_image, keep_data_files, keep_model

_HELP = (
    "A PyTorch, Lightning, safetensors or ONNX file; or a timm or transformers model, as a zip or as its weights with "
    "its .json files. Photographs, a zip of them, an .npz or a CSV become the data."
)


def _taken() -> int:
    """It is in the controls' keys. A new key empties them, so that they never name another model than the report's."""
    return int(st.session_state.get("_taken", 0))


def file_drop() -> list[Upload]:
    key = f"upload-{_taken()}"
    files = st.file_uploader("A model's file or files, or photographs", accept_multiple_files=True, key=key, help=_HELP)
    return [(file.name, file.getvalue()) for file in files]


def take_files(uploads: list[Upload], data: str | None) -> None:
    """The page turns to them on its next run. Files that are only a part of a model stay, and wait for the rest."""
    of_data = [each for each in uploads if is_image(each[0]) or is_data_set(*each)]
    of_model = [each for each in uploads if each not in of_data]
    taken = _taken()
    st.session_state["_taken"] = taken + 1
    visitor.check_upload(sum(len(content) for _, content in uploads))
    try:
        path = keep_model(visitor.store(), of_model) if of_model else None
    except IncompleteModelError as missing:
        st.session_state["_taken"] = taken
        st.info(layout.message(str(missing)))
        st.stop()
    if of_data:
        data = st.session_state["_next_data"] = keep_data_files(visitor.uploads_folder(), of_data)
    if path:
        _import(path, data)
    st.rerun()


def hub_form() -> str:
    """The hub model that was asked for just now, if any. A classroom's visitors can name none."""
    if visitor.in_classroom():
        return ""
    key = f"hub-{_taken()}"
    with (
        st.popover("Or from Hugging Face", icon=":material/download:", key=key, on_change="rerun"),
        st.form(f"{key}-form", border=False),
    ):
        typed = st.text_input("A timm or transformers model", placeholder="timm/resnet18.a1_in1k")
        asked = st.form_submit_button("Download and inspect", type="primary")
    return hub.name_from(typed) if asked else ""


def take_hub_model(name: str, data: str | None) -> None:
    bar = st.empty()
    try:
        for step in hub.fetch_model(name):
            bar.progress(step.fraction, layout.plain(step.stage))
    finally:
        bar.empty()
    st.session_state["_taken"] = _taken() + 1
    _import(find_model(visitor.store(), name).path, data)


def _import(path: Path, data: str | None) -> None:
    start_import(*as_last_time(visitor.store(), path, ModelFile(str(path), path).digest(), data))

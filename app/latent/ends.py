"""The two images that a path on the map joins: any test image, or a picture of one's own."""

from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st
from torch import Tensor

from app.server import visitor
from app.widgets import layout
from app.widgets.fields import IN_URL
from geoviz.data.files.decoder import image_input
from geoviz.data.ink import InkStyle
from geoviz.errors import UserError
from geoviz.library.opening import Subject
from geoviz.library.uploads import keep_picture, kept_pictures

KEYS = ("a", "b")  # of the controls, and in the address
_TEST_IMAGE = "a test image"
_PROBLEM = "_picture_problem"


class End(NamedTuple):
    image: Tensor
    position: int | None  # in the test split; None for an upload


def set_end(key: str, position: int | None) -> None:
    """For a callback. None stands for the usual image of its class."""
    st.session_state[key] = None if position is None else position + 1
    if f"{key}_picture" in st.session_state:
        st.session_state[f"{key}_picture"] = _TEST_IMAGE


def choose_ends(subject: Subject, usual: tuple[int, int]) -> list[End]:
    test = subject.data.test
    pictures = kept_pictures(visitor.store())
    ends = []
    for key, position, column in zip(KEYS, usual, st.columns(2), strict=True):
        with column:
            source = _TEST_IMAGE
            if pictures:
                source = st.selectbox(f"{key.upper()} is", [_TEST_IMAGE, *pictures], key=f"{key}_picture", **IN_URL)
            look: dict[str, Any] = {"placeholder": str(position + 1), "disabled": source != _TEST_IMAGE}
            number = st.number_input(f"Test image {key.upper()}", 1, len(test), None, key=key, **look, **IN_URL)
            if source == _TEST_IMAGE:
                position = number - 1 if number else position
                ends.append(End(test.inputs(slice(position, position + 1))[0], position))
            else:
                ends.append(End(_own_image(subject, str(pictures[source]), key), None))
    return ends


def _own_image(subject: Subject, path: str, key: str) -> Tensor:
    data = subject.data
    image, redrawn = _fitted(path, str(subject.digest), data.test.fingerprint, subject)
    if redrawn is None:
        return image
    help_text = "Its background differs from the data's. This redraws its ink on theirs, centred and at their size."
    return redrawn if st.toggle("Match it to the data", True, key=f"{key}_match", help=help_text, **IN_URL) else image


@st.cache_resource(max_entries=16, show_spinner=False)
def _fitted(path: str, model_digest: str, data_digest: str, _subject: Subject) -> tuple[Tensor, Tensor | None]:
    """As the model sees it and, if it lacks the data's plain ground, as redrawn on that."""
    data = _subject.data
    content = Path(path).read_bytes()
    image = image_input(content, Path(path).name, data.spec.shape, data.transform)
    style = None if data.spec.is_large else InkStyle.of(data.test)
    return image, style.redrawn(content, Path(path).name) if style and style.differs_from(image) else None


def offer_upload(subject: Subject) -> None:
    def keep() -> None:
        st.session_state[_PROBLEM] = ""
        file = st.session_state.own_picture
        if file is None:
            return
        try:
            visitor.check_upload(file.size)
            image_input(file.getvalue(), file.name, subject.data.spec.shape, subject.data.transform)
            name = keep_picture(visitor.store(), file.name, file.getvalue())
        except (UserError, OSError) as error:
            st.session_state[_PROBLEM] = str(error)
            return
        # The first takes the place of A, and a second that of B.
        has_first = st.session_state.get("a_picture", _TEST_IMAGE) not in (_TEST_IMAGE, name)
        st.session_state["b_picture" if has_first else "a_picture"] = name

    help_text = "It becomes A, and a second one B. It is cropped and scaled as the test images are."
    st.file_uploader("A picture of your own", key="own_picture", on_change=keep, max_upload_size=50, help=help_text)
    if problem := st.session_state.get(_PROBLEM):
        st.error(layout.message(problem))

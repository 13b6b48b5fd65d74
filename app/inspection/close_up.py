"""One image up close."""

import base64
from collections.abc import Sequence

import streamlit as st
import torch
from torch import Tensor

from app.widgets import components, layout
from app.widgets.fields import IN_URL
from geoviz.data.dataset import Dataset, InputSpec, Split, fingerprint
from geoviz.data.files.decoder import image_input
from geoviz.data.ink import InkStyle
from geoviz.data.pictures import png_uri
from geoviz.evaluation.geodesic import working_spec
from geoviz.library.opening import Subject
from geoviz.measures.defaults import takes_photographs
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.reports.close_up import Break, CloseUp, close_up
from geoviz.reports.per_image import ImageRow
from geoviz.reports.report import Report
from geoviz.smoothing.settings import round_down
from geoviz.views.failures import image_findings
from geoviz.views.model_facts import answer_names, resize_text
from geoviz.views.picture_rows import Tile, picture_row

_ASKED_FOR = "_close_up_asked_for"


@st.cache_resource(max_entries=64, show_spinner="Attacking and certifying this image")
def _close_up(model_digest: str, image_digest: str, sigma: float, _model: torch.nn.Module, _image: Tensor) -> CloseUp:
    return close_up(_model, _image, sigma)


def _chosen_image(subject: Subject) -> Tensor | None:
    data = subject.data
    transform = subject.model.card.transform
    ways = ["Pick", "Upload"] if takes_photographs(subject.model) else ["Pick", "Upload", "Draw"]
    way = st.segmented_control(
        "Image", ways, default="Pick", required=True, key="source", label_visibility="collapsed", **IN_URL
    )
    if way == "Pick":
        return _picked_image(data)
    if way == "Upload":
        fitting = (
            f"Resize and crop: {resize_text(subject.model.card)}." if transform else "It is cropped and scaled to fit."
        )
        file = st.file_uploader("An image", key="picture", max_upload_size=50, help=fitting)
        return _own_image(subject, file.getvalue(), file.name) if file else None
    picture = components.show("pad", "pad", on_picture_change=lambda: None).picture
    if not picture:
        return None
    return _own_image(subject, base64.b64decode(picture.partition(",")[2]), "The drawing")


@st.cache_resource(max_entries=16, show_spinner=False)
def _ink_style(examples_digest: str, _examples: Split) -> InkStyle | None:
    return InkStyle.of(_examples)


def _own_image(subject: Subject, content: bytes, name: str) -> Tensor:
    """Where it has another background than all of the data, it is matched to the data unless the user declines."""
    data = subject.data
    image = image_input(content, name, data.spec.shape, subject.model.card.transform)
    style = None if data.spec.is_large else _ink_style(data.test.fingerprint, data.test)
    if style is None or not style.differs_from(image):
        return image
    ground = "black" if style.ground < 0.5 else "white"
    difference = f"The images of {layout.plain(data.title)} have a {ground} background, and yours has not."
    matched = style.redrawn(content, name)
    if matched is not None and st.toggle("Match it to the data", True, key="match", wrap=True, **IN_URL):
        st.caption(f"{difference} So its ink is redrawn on {ground}, centred, and at their size and thickness.")
        return matched
    st.warning(f"{difference} The model may never have seen its like, and a certificate can hold for a wrong answer.")
    return image


def _picked_image(data: Dataset) -> Tensor:
    number = st.number_input("Test image", 1, len(data.test), key="image", **IN_URL)
    example = data.test.subset(torch.tensor([number - 1]))
    name = str(example.example_names()[0])
    st.caption(layout.plain(name if data.has_image_files else f"It is #{name} in the data, which counts from 0."))
    if data.labelled:
        st.caption(f"Its class is {layout.plain(data.class_names[example.labels[0]])}.")
    return example.inputs()[0]


def pick(position: int) -> None:
    """For a callback: turns the close-up to this test image."""
    st.session_state.update(source="Pick", image=position + 1)


def picked() -> int | None:
    """The position of the test image that the close-up shows."""
    return st.session_state.get("image", 1) - 1 if st.session_state.get("source", "Pick") == "Pick" else None


def show_close_up(subject: Subject, report: Report, images: Sequence[ImageRow]) -> None:
    assert report.smoothed
    sigma = report.smoothed.sigma
    with st.container(key="close-up"):
        layout.section("One image up close")
    chooser, view = st.columns([1, 3], gap="large")
    with chooser, layout.explaining_errors():
        image = _chosen_image(subject)
        if image is None:
            return
        names = answer_names(subject.data.class_names)
        request = (str(subject.digest), fingerprint(image), sigma)
        with view:
            is_slow = working_spec(subject.model, subject.data.spec).is_large
            if is_slow and st.session_state.get(_ASKED_FOR) != request:
                _offer(subject, image, names, request)
            else:
                _show(_close_up(*request, subject.model, image), names)
            position = picked()
            if row := next((row for row in images if row.position == position), None):
                st.caption(layout.plain(image_findings(row, report)))


def _offer(subject: Subject, image: Tensor, names: list[str], request: tuple[str, str, float]) -> None:
    answer = int(top_class(logits_of(subject.model, image[None].to(device_of(subject.model)))))
    st.markdown(f"**The model sees {layout.plain(names[answer])}**")
    st.html(_pictures(image, None, names))
    st.button("Attack and certify this image", on_click=st.session_state.update, args=({_ASKED_FOR: request},))


def _pictures(image: Tensor, attack: Break | None, names: list[str]) -> str:
    row = [Tile(png_uri(image), ["the image"])]
    if attack:
        change = attack.image - image
        row += [Tile(png_uri(0.5 + change / (2 * change.abs().max())), ["change, amplified"])]
        row += [Tile(png_uri(attack.image), [f"sees {names[attack.answer]}"], flagged=True)]
    if InputSpec.of(image[None]).is_large:
        return picture_row(row, wrap=False, width=224, crisp=False)
    return picture_row(row, wrap=False)


def _show(result: CloseUp, names: list[str]) -> None:
    plain, smoothed = st.columns(2, gap="large")
    with plain:
        st.markdown(f"**The model sees {layout.plain(names[result.answer])}**")
        st.html(_pictures(result.image, result.attack, names))
        st.caption(
            f"The smallest attack found has ℓ2 size {result.attack.distance:.3g}."
            if result.attack
            else "No attack was found."
        )
    with smoothed:
        abstains = result.smoothed_answer < 0
        answer = "abstains" if abstains else f"sees {layout.plain(names[result.smoothed_answer])}"
        st.markdown(f"**Smoothed at σ = {result.sigma:g}, it {answer}**")
        attack = result.smoothed_attack
        st.html(_pictures(result.image, attack, names))
        found = f"The smallest attack found has size {attack.distance:.3g}." if attack else "No attack was found."
        proof = (
            f"Certified: no change below ℓ2 size {round_down(result.radius):g} alters that (n = {result.n:,}). {found}"
        )
        st.caption("The noisy votes are too evenly split to prove anything." if abstains else proof)

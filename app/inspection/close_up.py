"""One image up close."""

import base64

import streamlit as st
import torch
from torch import Tensor

from app.widgets import components, layout
from app.widgets.fields import IN_URL
from geoviz.data.dataset import Dataset, fingerprint
from geoviz.data.files.decoder import image_input
from geoviz.data.pictures import png_uri
from geoviz.library.opening import Subject
from geoviz.reports.close_up import Break, CloseUp, close_up
from geoviz.smoothing.settings import round_down
from geoviz.views.picture_rows import Tile, picture_row


@st.cache_resource(max_entries=64, show_spinner="Attacking and certifying this image")
def _close_up(model_digest: str, image_digest: str, sigma: float, _model: torch.nn.Module, _image: Tensor) -> CloseUp:
    return close_up(_model, _image, sigma)


def _chosen_image(data: Dataset) -> Tensor | None:
    ways = ["Pick", "Upload", "Draw"]
    way = st.segmented_control(
        "Image", ways, default="Pick", required=True, key="source", label_visibility="collapsed", **IN_URL
    )
    if way == "Pick":
        number = st.number_input("Test image", 1, len(data.test), key="image", **IN_URL)
        st.caption(f"Its class is {layout.plain(data.class_names[data.test.labels[number - 1]])}.")
        return data.test.inputs(slice(number - 1, number))[0]
    if way == "Upload":
        file = st.file_uploader("An image", key="picture", max_upload_size=50, help="It is cropped and scaled to fit.")
        return image_input(file.getvalue(), file.name, data.spec.shape) if file else None
    picture = components.show("pad", "pad", on_picture_change=lambda: None).picture
    return image_input(base64.b64decode(picture.partition(",")[2]), "The drawing", data.spec.shape) if picture else None


@st.fragment
def show_close_up(subject: Subject, sigma: float) -> None:
    layout.section("One image up close")
    chooser, view = st.columns([1, 3], gap="large")
    with chooser, layout.explaining_errors():
        image = _chosen_image(subject.data)
        if image is not None:
            with view:
                result = _close_up(str(subject.digest), fingerprint(image), sigma, subject.model, image)
                _show(result, subject.data.class_names)


def _show(result: CloseUp, class_names: tuple[str, ...]) -> None:
    names = (*class_names, "nothing")

    def tiles(attack: Break | None) -> str:
        row = [Tile(png_uri(result.image), ["the image"])]
        if attack:
            change = attack.image - result.image
            row += [Tile(png_uri(0.5 + change / (2 * change.abs().max())), ["change, amplified"])]
            row += [Tile(png_uri(attack.image), [f"sees {names[attack.answer]}"], flagged=True)]
        return picture_row(row, wrap=False)

    plain, smoothed = st.columns(2, gap="large")
    with plain:
        st.markdown(f"**The model sees {layout.plain(names[result.answer])}**")
        st.html(tiles(result.attack))
        st.caption(
            f"The smallest attack found has ℓ2 size {result.attack.distance:.3g}."
            if result.attack
            else "No attack was found."
        )
    with smoothed:
        abstains = result.smoothed_answer < 0
        answer = "abstains" if abstains else f"sees {layout.plain(names[result.smoothed_answer])}"
        st.markdown(f"**Smoothed at σ = {result.sigma:g}, it {answer}**")
        st.html(tiles(attack := result.smoothed_attack))
        found = f"The smallest attack found has size {attack.distance:.3g}." if attack else "No attack was found."
        proof = (
            f"Certified: no change below ℓ2 size {round_down(result.radius):g} alters that (n = {result.n:,}). {found}"
        )
        st.caption("The noisy votes are too evenly split to prove anything." if abstains else proof)

"""Two classes and their pairing, ways from one example to another, and a triangle with a third class."""

from functools import partial

import streamlit as st

from app.server import backend
from app.widgets import layout
from app.widgets.fields import IN_URL
from geoviz.data.dataset import Dataset
from geoviz.measures.settings import GeodesicSettings
from geoviz.views.frames import can_be_drawn
from geoviz.views.latent import filmstrip_html, latent_figure, triangle_figure, worst_html
from geoviz.views.model_facts import short_name
from geoviz.views.style import SPACES
from geoviz.views.table import Table
from geoviz.wording import counted


def show_two_classes(model: backend.Model, data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> None:
    comparison = backend.comparison(data, classes, settings)
    ends = [short_name(data.class_names[label]) for label in classes]
    scatter, strips = st.columns(2, gap="large")
    with scatter:
        layout.chart(latent_figure(comparison.flattened(), ends), "latent")
        st.caption(
            f"{counted(len(comparison.path), 'test example')} of each class "
            f"from {layout.plain(data.title)}, in a flat view of {SPACES[settings.embedding]}. "
            f"A pair's mean squared distance is {comparison.path.mean_squared_length:.1f}, "
            f"against {comparison.random_path.mean_squared_length:.1f} with random partners."
        )
    if can_be_drawn(data.spec):
        with strips:
            _show_filmstrips(model, data, classes, settings, len(comparison.path))
    if len(data.present_classes()) > 2:
        layout.on_its_own(partial(_show_triangle, model, data, classes, settings))


def _show_filmstrips(
    model: backend.Model, data: Dataset, classes: tuple[int, int], settings: GeodesicSettings, count: int
) -> None:
    place = st.container()
    number = st.number_input("Example", 1, count, min(2, count), key="image", width=160, **IN_URL)
    with place:
        with st.spinner("Asking the model about each frame"):
            strips = backend.filmstrips(model, data, classes, settings, number - 1)
        for strip in strips:
            st.html(filmstrip_html(strip, data.class_names, classes))
    words = "Under the frames are the model's confidence and its answer. Orange: it sees a third class."
    if data.spec.kind == "image":
        words += (
            " The Sinkhorn barycenter is the paper's Algorithm 2, debiased: it moves brightness over the pixel "
            "grid instead of fading it."
        )
    st.caption(words)


def _show_triangle(model: backend.Model, data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> None:
    names = data.class_names
    picture, words = st.columns([3, 2], gap="large")
    with words:
        layout.section("Three classes at once")
        st.markdown(
            "Each point of the triangle weighs three classes, and has a barycenter: the distribution nearest to all "
            "three in those proportions. The edges are geodesics. Colour is the model's loss on the mixed label."
        )
        others = [names[label] for label in data.present_classes() if label not in classes]
        third = st.selectbox("Third class", others, min(4, len(others) - 1), key="third", width=200, **IN_URL)
        ends = [short_name(name) for name in (*(names[label] for label in classes), third)]
        with st.spinner("Measuring the triangle"):
            found = backend.triangle(model, data, (*classes, names.index(third)), settings)
        st.html(worst_html(found, ends))
        triples = counted(found.rows, "matched triple")
        st.caption(f"The star is the worst point. Each loss is a mean over {triples} of test examples.")
        rows = [[*weights, loss] for weights, loss in zip(found.weights.tolist(), found.losses.tolist(), strict=True)]
        layout.download("CSV", Table([*(f"Weight of {end}" for end in ends), "Loss"], rows).csv(), "triangle.csv")
    with picture:
        layout.chart(triangle_figure(found, ends), "triangle")

from dataclasses import replace

import streamlit as st

from app.server import backend
from app.widgets import choosers, layout
from app.widgets.fields import IN_URL
from geoviz.views.latent import filmstrip_html, latent_figure, triangle_figure, worst_html
from geoviz.views.model_facts import short_name
from geoviz.views.style import SPACES
from geoviz.views.table import Table
from geoviz.wording import counted

FIELDS = ["coupling", "sinkhorn_eps", "pairs", "seed", "barycentric_map"]

layout.heading(
    "Latent space",
    "Transport pairs the images at the least total distance. **Drag the slider** to move them along their lines.",
)
wide, narrow, last = st.columns([3, 2, 1])
notices = st.container()
view = st.container()
corners = st.container()
expert = st.expander("Expert settings")
with narrow:
    model = choosers.choose_model("mnist-erm")
subjects, classes, settings = choosers.choose_path([model], FIELDS, wide, notices, expert)
data = subjects[0].data
names = data.class_names
model = replace(model, network=subjects[0].model)  # For data of one size, its resize is now inside it.


def show_filmstrips(count: int) -> None:
    number = last.number_input("Image", 1, count, min(2, count), key="image", **IN_URL)
    with st.spinner("Asking the model about each frame"):
        strips = backend.filmstrips(model, data, classes, settings, number - 1)
    for strip in strips:
        st.html(filmstrip_html(strip, names, classes))
    st.caption(
        "Under the frames are the model's confidence and its answer. Orange: it sees a third class. The Sinkhorn "
        "barycenter is the paper's Algorithm 2, debiased: it moves ink over the pixel grid instead of fading it."
    )


def show_triangle() -> None:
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
        st.caption(f"The star is the worst point. Each loss is a mean over {triples} of test images.")
        rows = [[*weights, loss] for weights, loss in zip(found.weights.tolist(), found.losses.tolist(), strict=True)]
        layout.download("CSV", Table([*(f"Weight of {end}" for end in ends), "Loss"], rows).csv(), "triangle.csv")
    with picture:
        layout.chart(triangle_figure(found, ends), "triangle")


with view, layout.explaining_errors():
    comparison = backend.comparison(data, classes, settings)
    scatter, strips = st.columns(2, gap="large")
    with scatter:
        layout.chart(latent_figure(comparison.flattened(), [short_name(names[label]) for label in classes]), "latent")
        st.caption(
            f"{counted(len(comparison.path), 'test image')} of each class "
            f"from {layout.plain(data.title)}, in a flat view of "
            f"{SPACES[settings.embedding]}. "
            f"A pair's mean squared distance is {comparison.path.mean_squared_length:.1f}, "
            f"against {comparison.random_path.mean_squared_length:.1f} with random partners."
        )
    if data.spec.kind == "image":
        with strips:
            show_filmstrips(len(comparison.path))
if len(data.present_classes()) > 2 and classes[0] != classes[1]:
    with corners:
        layout.on_its_own(show_triangle)
layout.commands(settings.command(model.file.name, data, classes))

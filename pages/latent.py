import streamlit as st

from app import backend, choosers, layout
from app.fields import IN_URL
from geoviz.experiments.latent import LatentComparison
from geoviz.figures.latent import filmstrip_html, latent_figure
from geoviz.figures.style import SPACES

FIELDS = ["coupling", "sinkhorn_eps", "pairs", "seed", "barycentric_map"]

layout.heading(
    "Latent space",
    "Transport gives each image the partner that keeps the total distance least. "
    "Drag the slider to move them all along their lines, and watch the decoded samples change.",
)
wide, narrow = st.columns(2)
notices, view, expert = st.container(), st.container(), st.expander("Expert settings")
with narrow:
    model = choosers.choose_model("mnist-erm")
data, classes, settings = choosers.choose_path([model], FIELDS, wide, notices, expert)

with view, layout.explaining_errors():
    embedding = backend.embedding(data, settings.embedding, settings.latent_size)
    comparison = LatentComparison.of(data, classes, embedding, settings)
    scatter, strips = st.columns(2, gap="large")
    with scatter:
        layout.chart(latent_figure(comparison.flattened(), [data.class_names[label] for label in classes]), "latent")
        st.caption(
            f"{len(comparison.path)} test images of each class from {layout.plain(data.title)}, in a flat view of "
            f"{SPACES[settings.embedding]}. "
            f"A pair's mean squared distance is {comparison.path.mean_squared_length:.1f}, "
            f"against {comparison.random_path.mean_squared_length:.1f} with random partners."
        )
    with strips:
        layout.section("Three ways from one image to the other class")
        number = st.number_input("Image", 1, len(comparison.path), min(2, len(comparison.path)), key="image", **IN_URL)
        for strip in comparison.filmstrips(model.network, number - 1):
            st.markdown(f"**{strip.title}**")
            st.html(filmstrip_html(strip, model.network.card.class_names, classes))
        st.caption("Under each frame are the model's answer and its confidence. Orange: it sees a third class.")
layout.commands(settings.command(model.file.name, data, classes))

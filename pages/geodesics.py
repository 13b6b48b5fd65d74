from contextlib import suppress

import streamlit as st

from app.geodesics.curves import Curves
from app.geodesics.worst_pairs import show_worst_pairs
from app.widgets import choosers, layout
from app.widgets.embedding_controls import show_reconstruction
from geoviz.errors import UserError

FIELDS = ["labels", "coupling", "sinkhorn_eps", "pairs", "points", "seed", "barycentric_map"]
PHOTOGRAPHS = ["cifar-erm", "cifar-pgd", "cifar-geodesic"]

layout.heading(
    "Geodesics",
    "Each curve is a model's loss while one class is carried into another. A high peak means confident mistakes.",
)
wide, narrow = st.columns([5, 2])
view, decoder, notices = st.container(), st.container(), st.container()
expert = st.expander("Expert settings")
with wide:
    models = choosers.choose_models(["mnist-erm", "mnist-pgd", "mnist-geodesic"], PHOTOGRAPHS)
subjects, settings = choosers.choose_path(models, FIELDS, notices, expert)
data = subjects[0].data
curves = Curves(models, subjects, settings)


def show_classes() -> None:
    with narrow:
        classes = choosers.choose_classes(data)
    with view, layout.explaining_errors():
        curves.show(classes)
    show_worst_pairs(subjects, classes, settings)
    layout.commands(*(settings.command(subject.name, data, classes) for subject in subjects))
    with suppress(UserError):  # It is shown above.
        curves.prefetch_neighbours(classes)


layout.on_its_own(show_classes)
with decoder:
    show_reconstruction(data, settings)

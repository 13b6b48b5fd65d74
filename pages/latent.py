from dataclasses import replace

import streamlit as st

from app.latent.map_view import show_map
from app.latent.pair_view import show_two_classes
from app.widgets import choosers, layout
from app.widgets.embedding_controls import show_reconstruction
from app.widgets.fields import tabs

FIELDS = ["coupling", "sinkhorn_eps", "pairs", "seed", "barycentric_map"]
MEANINGS = {
    "Map": "Colour is the model's answer. **Click anywhere** to decode that point, or **drag between two images**.",
    "Two classes": "Transport pairs the examples at the least total distance. **Drag the slider** to move them.",
}

st.title("Latent space", anchor=False)
meaning = st.container(horizontal=True, vertical_alignment="center")
wide, narrow = st.columns([3, 2])
view = st.container()
notices = st.container()
expert = st.expander("Expert settings")
with wide:
    model = choosers.choose_model("mnist-erm", "cifar-erm")
with meaning:
    views = list(MEANINGS) if model.network.spec.kind == "image" else ["Two classes"]
    with st.container(width="content"):
        shown = tabs("View", "view", views)
    st.markdown(MEANINGS[shown], width="stretch")
# The map joins images that are picked, so nothing is paired there.
subjects, settings = choosers.choose_path([model], [] if shown == "Map" else FIELDS, notices, expert)
data = subjects[0].data
with narrow:
    classes = choosers.choose_classes(data)
with view, layout.explaining_errors():
    if shown == "Map":
        show_map(subjects[0], classes, settings)
    else:
        # For data of one size, the model's resize is now inside it.
        show_two_classes(replace(model, network=subjects[0].model), data, classes, settings)
with notices:
    show_reconstruction(data, settings)
if shown != "Map":
    layout.commands(settings.command(model.file.name, data, classes))

import streamlit as st

from app import layout
from app.colours import model_colours
from geoviz.figures.training import flattening_figure, samples_html
from geoviz.store import Store
from geoviz.training.records import History

RUN = "mnist-geodesic"
DOORS = [
    ("geodesics", "Geodesics", "Where between two classes does a model do worst?"),
    ("inspection", "Inspect", "How robust is this checkpoint of mine?"),
    ("train", "Train", "Train a model on those worst cases, and watch it learn."),
    ("certify", "Certify", "Which model is provably more robust, and how far?"),
]

store = Store.default()
job = store.job("runs", RUN)
history = History(**((job and job.read("history")) or {}))

layout.heading(
    "geoviz",
    "See, train and prove the robustness of image classifiers. Optimal transport pairs the images of two classes, "
    "and moving along the pairs turns one class into the other. That path is a **Wasserstein geodesic**.",
)
layout.section("Classifiers do worst on the way")
st.html(samples_html(history))
st.caption(f"Digits part of the way, t, from one class to another, and what the gallery's model {RUN} sees in them.")
layout.section("Training on those samples flattens the loss along the path")
layout.chart(flattening_figure(history, model_colours(store)[RUN]), "flattening")
for column, (page, title, question) in zip(st.columns(len(DOORS), border=True), DOORS, strict=True):
    with column:
        layout.link(page, f"**{title}**")
        st.caption(question)

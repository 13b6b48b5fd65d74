from dataclasses import replace

import streamlit as st

from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.embedding_controls import show_reconstruction
from app.widgets.fields import IN_URL, tabs
from geoviz.evaluation.geodesic import PairScore
from geoviz.measures.pair_map import PairMap
from geoviz.steps import duration, follow
from geoviz.views.geodesics import geodesic_figure, pair_map_figure, path_words, quantity_titles
from geoviz.views.model_facts import short_name
from geoviz.views.result_tables import geodesic_points, geodesic_summary
from geoviz.views.table import Cell, Table
from geoviz.wording import counted

FIELDS = ["labels", "coupling", "sinkhorn_eps", "pairs", "points", "seed", "barycentric_map"]
PHOTOGRAPHS = ["cifar-erm", "cifar-pgd", "cifar-geodesic"]
UNASKED_SECONDS = 2
store = visitor.store()

layout.heading(
    "Geodesics",
    "Each curve is a model's loss while one class is carried into another. A high peak means confident mistakes.",
)
wide, narrow = st.columns([5, 2])
view, notices, expert = st.container(), st.container(), st.expander("Expert settings")
with wide:
    models = choosers.choose_models(["mnist-erm", "mnist-pgd", "mnist-geodesic"], PHOTOGRAPHS)
subjects, classes, settings = choosers.choose_path(models, FIELDS, narrow, notices, expert)
data = subjects[0].data

with view, layout.explaining_errors():
    quantities = {title: name for name, title in quantity_titles(data.labelled).items()}
    quantity = quantities[tabs("Show", "show", list(quantities))]
    with st.spinner("Walking along the geodesic"):
        path = backend.path(data, classes, settings)
        pictures = backend.pictures(data, classes, settings)
        curves = {}
        for model, subject in zip(models, subjects, strict=True):
            # Each model has its own resize and crop: of the photographs or, for other data, inside it.
            fitted = replace(model, network=subject.model)
            with choosers.errors_about(subject.name):
                curves[subject.name] = backend.curve(fitted, subject.data, classes, settings)
    ends = [short_name(data.class_names[label]) for label in classes]
    layout.chart(geodesic_figure(curves, model_colours(store), quantity, pictures, ends, data.labelled), "geodesic")
    st.caption(
        f"{counted(len(path), 'pair')} of test examples from {layout.plain(data.title)}. "
        f"{path_words(settings, data.spec, settings.barycentric_map)} "
        "Bands are two standard errors, and a dot marks the worst t. No model's loss can go below the dashed floor. "
        "Answers are compared with the nearer end."
    )
    layout.table(
        geodesic_summary(curves, data.labelled),
        "geodesics",
        lambda: layout.download("Curves as CSV", geodesic_points(curves, data.labelled).csv(), "curves.csv"),
    )
    show_reconstruction(data, settings)


def follow_click(mapped_classes: list[int]) -> None:
    for point in st.session_state.pair_map.selection.points[:1]:
        near, far = (data.class_names[mapped_classes[point[side]]] for side in "yx")
        st.session_state.update({"from": near, "to": far})


def scores_of(pair_map: PairMap) -> list[PairScore] | None:
    """A long measurement waits to be asked for, since the page can't answer meanwhile."""
    if (scores := pair_map.stored()) is not None:
        return scores
    seconds, place = pair_map.rough_seconds(), st.empty()
    if seconds > UNASKED_SECONDS and not place.button(f"Measure them (roughly {duration(seconds)})"):
        return None
    visitor.check_duration(seconds)
    scores = follow(pair_map.measure(), lambda step: place.progress(step.fraction, step.stage))
    place.empty()
    return scores


layout.section("The worst class pairs")
picture, listing = st.columns([3, 2], gap="large")
with listing:
    by_name = {subject.name: subject for subject in subjects}
    mapped = by_name[st.selectbox("Map of", list(by_name), key="map", **IN_URL)]
with picture, choosers.errors_about(mapped.name):
    embedding = backend.embedding(mapped.data, settings)
    pair_map = PairMap(store, mapped, embedding, settings.labels)
    if scores := scores_of(pair_map):
        heat = pair_map_figure(scores, pair_map.classes, data.class_names, classes)
        layout.chart(heat, "pair_map", on_select=lambda: follow_click(pair_map.classes), selection_mode="points")
        caption = f"Click a cell to see its curve above. Each is a quick estimate from up to {pair_map.rows} exactly "
        caption += "paired images."
        if len(data.present_classes()) > len(pair_map.classes):
            caption += f" These are the {'first' if data.labelled else 'commonest'} {len(pair_map.classes)} classes."
        st.caption(caption)
if scores:
    rows: list[list[Cell]] = [[*(data.class_names[c] for c in s.classes), s.worst_loss, s.worst_t] for s in scores]
    with listing:
        columns = ["From", "To", "Peak loss", "Worst t"]
        layout.table(Table(columns, rows, {"Peak loss": ".2f"}), "worst-pairs", height=290)
layout.commands(*(settings.command(name, data, classes) for name in by_name))

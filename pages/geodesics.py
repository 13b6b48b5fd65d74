from dataclasses import replace
from functools import partial

import streamlit as st

from app.server import backend, prefetching, visitor
from app.widgets import choosers, layout
from app.widgets.class_matrix import MatrixCell, show_class_matrix
from app.widgets.colours import model_colours
from app.widgets.embedding_controls import show_reconstruction
from app.widgets.fields import IN_URL, tabs
from geoviz.evaluation.geodesic import PairScore, PerformanceGeodesic
from geoviz.measures.pair_map import PairMap
from geoviz.steps import duration, follow
from geoviz.views.geodesics import geodesic_figure, path_words, quantity_titles
from geoviz.views.model_facts import short_name
from geoviz.views.result_tables import geodesic_points, geodesic_summary
from geoviz.views.table import Cell, Table
from geoviz.wording import counted

FIELDS = ["labels", "coupling", "sinkhorn_eps", "pairs", "points", "seed", "barycentric_map"]
PHOTOGRAPHS = ["cifar-erm", "cifar-pgd", "cifar-geodesic"]
UNASKED_SECONDS = 2
MOST_PREFETCHED_WORK = 1e12  # multiplications, which take a laptop some seconds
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
# Each model has its own resize and crop: of the photographs or, for other data, inside it.
fitted = [replace(model, network=subject.model) for model, subject in zip(models, subjects, strict=True)]


def curves_between(pair: tuple[int, int]) -> dict[str, PerformanceGeodesic]:
    curves = {}
    for model, subject in zip(fitted, subjects, strict=True):
        with choosers.errors_about(subject.name):
            curves[subject.name] = backend.curve(model, subject.data, pair, settings)
    return curves


def prefetch_neighbours(offered: list[int]) -> None:
    """The other choices for the class that was changed last, if they are quick to compute."""
    near, far = classes
    last_near, last_far = st.session_state.get("_classes", classes)
    st.session_state["_classes"] = classes
    is_near_changing = near != last_near and far == last_far
    pairs = [(other, far) if is_near_changing else (near, other) for other in offered if other not in classes]
    work = settings.pairs * settings.points * sum(map(backend.work, fitted, subjects))
    if work * len(pairs) < MOST_PREFETCHED_WORK:
        prefetching.start(partial(prefetch, pair) for pair in pairs)


def prefetch(pair: tuple[int, int]) -> None:
    backend.pictures(data, pair, settings)
    curves_between(pair)


def show_curves() -> None:
    quantities = {title: name for name, title in quantity_titles(data.labelled).items()}
    quantity = quantities[tabs("Show", "show", list(quantities))]
    ends = [short_name(data.class_names[label]) for label in classes]
    layout.chart(geodesic_figure(curves, colours, quantity, pictures, ends, data.labelled), "geodesic")


with view, layout.explaining_errors():
    with st.spinner("Walking along the geodesic"):
        path = backend.path(data, classes, settings)
        pictures = backend.pictures(data, classes, settings)
        curves = curves_between(classes)
    colours = model_colours(store)
    layout.on_its_own(show_curves)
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


def follow_click(near: int, far: int) -> None:
    st.session_state.update({"from": data.class_names[near], "to": data.class_names[far]})


def map_cells(scores: list[PairScore]) -> list[MatrixCell]:
    """A pair's loss is the same in both directions."""
    lowest = min(score.worst_loss for score in scores)
    spread = max(score.worst_loss for score in scores) - lowest or 1
    cells = []
    for score in scores:
        shade = 0.05 + 0.7 * (score.worst_loss - lowest) / spread
        for near, far in (score.classes, score.classes[::-1]):
            cells.append(MatrixCell(near, far, f"{score.worst_loss:.1f}", shade))
    return cells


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
        show_class_matrix(
            "pair_map",
            "Peak loss between two classes",
            map_cells(scores),
            classes=pair_map.classes,
            names=data.class_names,
            chosen=classes,
            on_click=follow_click,
            width=640,
        )
        caption = "The peak loss from the row's class to the column's. Click a cell to see its curve above. "
        caption += f"Each is a quick estimate from up to {pair_map.rows} exactly paired images."
        if len(data.present_classes()) > len(pair_map.classes):
            caption += f" These are the {'first' if data.labelled else 'commonest'} {len(pair_map.classes)} classes."
        st.caption(caption)
if scores:
    rows: list[list[Cell]] = [[*(data.class_names[c] for c in s.classes), s.worst_loss, s.worst_t] for s in scores]
    with listing:
        columns = ["From", "To", "Peak loss", "Worst t"]
        layout.table(Table(columns, rows, {"Peak loss": ".2f"}), "worst-pairs", height=290)
layout.commands(*(settings.command(name, data, classes) for name in by_name))
prefetch_neighbours(pair_map.classes)

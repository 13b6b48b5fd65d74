"""Each model's curve between two classes, over the frames of the path."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from app.server import backend, prefetching, visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.fields import tabs
from geoviz.evaluation.geodesic import PerformanceGeodesic
from geoviz.library.opening import Subject
from geoviz.measures.geodesic import classes_to_offer
from geoviz.measures.settings import GeodesicSettings
from geoviz.views.geodesics import geodesic_figure, path_words, quantity_titles
from geoviz.views.model_facts import short_name
from geoviz.views.result_tables import geodesic_points, geodesic_summary
from geoviz.wording import counted

_MARKS = {
    "loss": "A dot marks the worst t. With mixed labels, no model's loss can go below the dashed floor.",
    "excess": "The floor is the least loss that any model can have there.",
    "accuracy": "Answers are compared with the nearer end.",
}
_MOST_PREFETCHED_PAIRS = 20
_MOST_PREFETCHED_WORK = 2e11  # multiplications, which take a laptop some seconds


class Curves:
    def __init__(
        self, models: Sequence[backend.Model], subjects: Sequence[Subject], settings: GeodesicSettings
    ) -> None:
        # Each model has its own resize and crop: of the photographs or, for other data, inside it.
        self._models = [replace(model, network=subject.model) for model, subject in zip(models, subjects, strict=True)]
        self._subjects = subjects
        self._data = subjects[0].data
        self._settings = settings
        self._colours = model_colours(visitor.store())

    def _compute(self, classes: tuple[int, int]) -> tuple[list[str], dict[str, PerformanceGeodesic]]:
        pictures = backend.pictures(self._data, classes, self._settings)
        curves = {}
        for model, subject in zip(self._models, self._subjects, strict=True):
            with choosers.errors_about(subject.name):
                curves[subject.name] = backend.curve(model, subject.data, classes, self._settings)
        return pictures, curves

    def show(self, classes: tuple[int, int]) -> None:
        data, settings = self._data, self._settings
        quantities = {title: name for name, title in quantity_titles(data.labelled).items()}
        quantity = quantities[tabs("Show", "show", list(quantities))]
        with st.spinner("Walking along the geodesic"):
            pictures, curves = self._compute(classes)
        ends = [short_name(data.class_names[label]) for label in classes]
        layout.chart(geodesic_figure(curves, self._colours, quantity, pictures, ends, data.labelled), "geodesic")
        st.caption(
            f"{counted(len(backend.path(data, classes, settings)), 'pair')} of test examples from "
            f"{layout.plain(data.title)}. {path_words(settings, data.spec, settings.barycentric_map)} "
            f"Bands are two standard errors. {_MARKS[quantity]}"
        )
        layout.table(
            geodesic_summary(curves, data.labelled),
            "geodesics",
            lambda: layout.download("Curves as CSV", geodesic_points(curves, data.labelled).csv(), "curves.csv"),
        )

    def prefetch_neighbours(self, classes: tuple[int, int]) -> None:
        """The other choices for the class that was changed last, if they are quick to compute."""
        near, far = classes
        last_near, last_far = st.session_state.get("_classes", classes)
        st.session_state["_classes"] = classes
        is_near_changing = near != last_near and far == last_far
        others = [label for label in classes_to_offer(self._data)[:_MOST_PREFETCHED_PAIRS] if label not in classes]
        pairs = [(other, far) if is_near_changing else (near, other) for other in others]
        passes = len(pairs) * len(backend.path(self._data, classes, self._settings)) * self._settings.points
        if passes * sum(map(backend.work, self._models, self._subjects)) < _MOST_PREFETCHED_WORK:
            prefetching.start(partial(self._compute, pair) for pair in pairs)

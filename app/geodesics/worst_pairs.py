"""The peak loss between every two classes, as a matrix and as a list."""

from collections.abc import Sequence

import streamlit as st

from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.class_matrix import MatrixCell, show_class_matrix
from app.widgets.fields import IN_URL
from geoviz.evaluation.geodesic import PairScore
from geoviz.library.opening import Subject
from geoviz.measures.pair_map import PairMap
from geoviz.measures.settings import GeodesicSettings
from geoviz.steps import duration, follow
from geoviz.views.table import Cell, Table

_UNASKED_SECONDS = 2


def show_worst_pairs(subjects: Sequence[Subject], classes: tuple[int, int], settings: GeodesicSettings) -> None:
    layout.section("The worst class pairs")
    picture, listing = st.columns([3, 2], gap="large")
    by_name = {subject.name: subject for subject in subjects}
    mapped = by_name[listing.selectbox("Map of", list(by_name), key="map", **IN_URL)]
    names = subjects[0].data.class_names
    with picture, choosers.errors_about(mapped.name):
        pair_map = PairMap(visitor.store(), mapped, backend.embedding(mapped.data, settings), settings.labels)
        scores = _scores(pair_map)
        if not scores:
            return
        _show_matrix(pair_map, scores, names, classes)
    rows: list[list[Cell]] = [[*(names[c] for c in each.classes), each.worst_loss, each.worst_t] for each in scores]
    table = Table(["From", "To", "Peak loss", "Worst t"], rows, {"Peak loss": ".2f"})
    with listing:
        layout.table(table, "worst-pairs", height=290)


def _scores(pair_map: PairMap) -> list[PairScore] | None:
    """A long measurement waits to be asked for, since the page can't answer meanwhile."""
    if (scores := pair_map.stored()) is not None:
        return scores
    seconds, place = pair_map.rough_seconds(), st.empty()
    if seconds > _UNASKED_SECONDS and not place.button(f"Measure them (roughly {duration(seconds)})"):
        return None
    visitor.check_duration(seconds)
    scores = follow(pair_map.measure(), lambda step: place.progress(step.fraction, step.stage))
    place.empty()
    return scores


def _show_matrix(pair_map: PairMap, scores: list[PairScore], names: Sequence[str], chosen: tuple[int, int]) -> None:
    show_class_matrix(
        "pair_map",
        "Peak loss between two classes",
        _cells(scores),
        classes=pair_map.classes,
        names=names,
        chosen=chosen,
        on_click=lambda near, far: st.session_state.update({"from": names[near], "to": names[far]}),
        width=640,
        result="geodesic",
    )
    data = pair_map.subject.data
    caption = "The peak loss between two classes. Click a cell to see its curve. "
    caption += f"Each is a quick estimate from up to {pair_map.rows} exactly paired images."
    if len(data.present_classes()) > len(pair_map.classes):
        caption += f" These are the {'first' if data.labelled else 'commonest'} {len(pair_map.classes)} classes."
    st.caption(caption)


def _cells(scores: list[PairScore]) -> list[MatrixCell]:
    """A pair's loss is the same in both directions."""
    lowest = min(score.worst_loss for score in scores)
    spread = max(score.worst_loss for score in scores) - lowest or 1
    cells = []
    for score in scores:
        shade = 0.05 + 0.7 * (score.worst_loss - lowest) / spread
        for near, far in (score.classes, score.classes[::-1]):
            cells.append(MatrixCell(near, far, f"{score.worst_loss:.1f}", shade))
    return cells

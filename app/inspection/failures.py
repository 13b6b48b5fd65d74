"""The user's images, the weakest first: the grid, its filters, and the close-up that a click opens."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import streamlit as st

from app.inspection import close_up
from app.server import visitor
from app.widgets import components, layout
from app.widgets.class_matrix import MatrixCell, show_class_matrix
from app.widgets.fields import IN_URL
from geoviz.library.opening import Subject
from geoviz.reports.examples import Examples, smallest_examples
from geoviz.reports.per_image import ImageRow, image_rows, tables_of
from geoviz.reports.report import Report
from geoviz.reports.weakest import Order, weakest_first
from geoviz.steps import finish, follow
from geoviz.store import Job
from geoviz.views.example_files import examples_text, examples_zip
from geoviz.views.failures import failure_tiles
from geoviz.views.model_facts import answer_names
from geoviz.views.per_image import coverage_text
from geoviz.views.report_pictures import is_small
from geoviz.views.report_sections import confusion_table

_ORDERS: dict[str, Order] = {
    "Confidence": "confidence",
    "Smallest attack": "attack",
    "First damage": "damage",
    "Certified radius": "certificate",
}
_SMALL_TILES, _LARGE_TILES = 24, 12  # on a page of the grid
_MOST_CLASSES_IN_A_MATRIX = 12
_MOST_MISTAKES_LISTED = 10


class _Filters(NamedTuple):
    order: Order
    label: int | None
    answer: int | None
    damage: str | None


def report_images(job: Job, subject: Subject, report: Report) -> list[ImageRow]:
    return _images(str(job.folder), subject, report)


@st.cache_resource(max_entries=8, show_spinner="Reading the report image by image")
def _images(folder: str, _subject: Subject, _report: Report) -> list[ImageRow]:
    return image_rows(_subject, finish(tables_of(visitor.store(), _subject, _report)))


def show_failures(job: Job, subject: Subject, report: Report, images: list[ImageRow]) -> None:
    names = _distinct_names(subject.data.class_names)
    layout.section("Its weakest images")
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        filters = _choose_filters(report, images, names)
    chosen = weakest_first(images, *filters)
    per_page = _SMALL_TILES if is_small(subject.data.spec) else _LARGE_TILES
    pages = max(1, math.ceil(len(chosen) / per_page))
    page = controls.number_input("Page", 1, pages, key="page", width=130, disabled=pages == 1, **IN_URL)
    first = per_page * (page - 1)
    shown = chosen[first : first + per_page]
    grid, side = st.columns([2, 1], gap="medium") if report.labelled else (st.container(), None)
    with grid:
        _show_grid(subject, report, shown, filters)
        st.caption(layout.message(_grid_text(first, shown, chosen, filters, images)))
    if side:
        with side:
            _show_confusion(report, images, names, filters)
    _offer_examples(job, subject, report, images)
    close_up.show_close_up(subject, report, images)


def _distinct_names(class_names: Sequence[str]) -> list[str]:
    """A filter's options. ImageNet has two classes called crane."""
    names = answer_names(class_names)
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names)]


def _to_first_page() -> None:
    st.session_state.page = 1


def _choose_filters(report: Report, images: list[ImageRow], names: list[str]) -> _Filters:
    shared: dict[str, Any] = {"on_change": _to_first_page, "width": 170, **IN_URL}

    def choose_class(title: str, key: str, present: set[int]) -> int | None:
        numbers = {names[number]: number for number in sorted(present)}
        chosen = st.selectbox(title, list(numbers), None, key=key, placeholder="Any", **shared)
        return None if chosen is None else numbers[chosen]

    order = _ORDERS[st.selectbox("Weakest by", list(_ORDERS), key="order", **shared)]
    label = choose_class("Class", "class", {image.label for image in images}) if report.labelled else None
    answer = choose_class("Answer", "answer", {image.answer for image in images})
    kinds = list(report.corruptions.accuracy) if report.corruptions else []
    damage = st.selectbox("Broken by", kinds, None, key="damage", placeholder="Anything", **shared)
    return _Filters(order, label, answer, damage)


def _show_grid(subject: Subject, report: Report, shown: list[ImageRow], filters: _Filters) -> None:
    def open_close_up() -> None:
        close_up.pick(int(st.session_state["grid"]["clicked"]["position"]))

    tiles = failure_tiles(shown, subject.data, report, filters.order, filters.damage)
    content = {
        "tiles": [tile._asdict() | {"position": image.position} for tile, image in zip(tiles, shown, strict=True)],
        "crisp": is_small(subject.data.spec),
        "picked": close_up.picked(),
    }
    components.show("image_grid", "grid", content, on_clicked_change=open_close_up)


def _grid_text(
    first: int, shown: list[ImageRow], chosen: list[ImageRow], filters: _Filters, every: list[ImageRow]
) -> str:
    sentences = ["No image fits these filters."]
    if shown:
        sentences = [f"{first + 1:,} to {first + len(shown):,} of {len(chosen):,}. Click an image for its close-up."]
    if filters.damage and shown:
        sentences.append("Damage that is random is drawn anew for these pictures.")
    if filters.damage or filters.order != "confidence":
        sentences.append(coverage_text(every))
    return " ".join(sentences)


def _show_confusion(report: Report, images: list[ImageRow], names: list[str], filters: _Filters) -> None:
    """A matrix or, of many classes, the commonest mistakes. A second click on a cell lifts its filter."""

    def filter_by_cell(label: int, answer: int) -> None:
        is_chosen = (label, answer) == (filters.label, filters.answer)
        st.session_state["class"] = None if is_chosen else names[label]
        st.session_state["answer"] = None if is_chosen else names[answer]
        _to_first_page()

    counts = Counter((image.label, image.answer) for image in images)
    classes = sorted({number for cell in counts for number in cell})
    is_matrix = len(classes) <= _MOST_CLASSES_IN_A_MATRIX
    cells = counts.most_common()
    if not is_matrix:
        cells = [(cell, count) for cell, count in cells if cell[0] != cell[1]][:_MOST_MISTAKES_LISTED]
    worst = max((count for (label, answer), count in cells if label != answer), default=1)
    show_class_matrix(
        "matrix",
        "What it confuses",
        [
            MatrixCell(label, answer, str(count), 0 if label == answer else 0.12 + 0.38 * count / worst)
            for (label, answer), count in cells
        ],
        classes=classes if is_matrix else None,
        names=names,
        chosen=(filters.label, filters.answer),
        on_click=filter_by_cell,
    )
    meaning = "a row for each class, and a column for each answer" if is_matrix else "its commonest mistakes"
    st.caption(f"What it confuses: {meaning}. Click a count to see its images." if cells else "It confuses no classes.")
    with st.expander("The numbers"):
        layout.table(confusion_table(report), "confusion")


def _offer_examples(job: Job, subject: Subject, report: Report, images: list[ImageRow]) -> None:
    """They take an attack of their own, so they wait for the button."""
    if subject.data.spec.shape[0] not in (1, 3):
        return
    made: dict[str, Examples] = st.session_state.setdefault("_examples", {})
    area = st.empty()
    if job.id not in made:
        if not area.button("Make adversarial PNGs", icon=":material/image:"):
            return
        steps = smallest_examples(subject, images, report.settings.seed)
        made[job.id] = follow(steps, lambda progress: area.progress(progress.fraction, progress.stage))
    found = made[job.id]
    with area.container(horizontal=True, vertical_alignment="center"):
        if found.examples:
            layout.download("Adversarial PNGs", examples_zip(found, subject.data), f"{report.model}-examples.zip")
        st.caption(layout.plain(examples_text(found, subject.data)))

"""The map of all classes, a point on it, and a path between two images."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st
from torch import Tensor

from app.latent.ends import KEYS, End, choose_ends, offer_upload, set_end
from app.server import backend, visitor
from app.widgets import components, layout
from app.widgets.fields import IN_URL
from geoviz.data.dataset import fingerprint
from geoviz.data.pictures import picture_uri, thumbnails
from geoviz.evaluation.geodesic import working_spec
from geoviz.graph.counting import count_multiplications
from geoviz.lessons.latent_map import Answers, LatentMap, path_frames
from geoviz.library.opening import Subject
from geoviz.models.calling import device_of
from geoviz.steps import follow
from geoviz.transport.settings import EmbeddingSettings
from geoviz.views import slides
from geoviz.views.latent_map import map_drawing, path_html, point_html
from geoviz.views.model_facts import answer_names
from geoviz.views.style import SPACES
from geoviz.wording import counted

_FRAMES, _LARGE_FRAMES = 7, 5
_MULTIPLICATIONS_A_SECOND = 2e10


@dataclass(frozen=True, eq=False)
class _Scene:
    """What stays as it is while somebody wanders about."""

    key: str
    subject: Subject
    map: LatentMap
    names: list[str]
    is_large: bool
    multiplications: int  # in a pass of the model
    # These fill up outside the cache, where progress can be shown.
    drawings: dict[int, dict[str, Any]] = field(default_factory=dict)  # by fineness
    answers: dict[int | None, tuple[int, float]] = field(default_factory=dict)  # by position in the test split


@st.cache_resource(max_entries=6, show_spinner="Laying out the map")
def _scene(key: str, _subject: Subject, _settings: EmbeddingSettings) -> _Scene:
    data, model = _subject.data, _subject.model
    is_large = working_spec(model, data.spec).is_large
    latent_map = LatentMap.of(data, backend.embedding(data, _settings), is_large)
    multiplications = count_multiplications(model, latent_map.images[:1].to(device_of(model)))
    return _Scene(key, _subject, latent_map, answer_names(data.class_names), is_large, multiplications)


def _drawing(scene: _Scene, fineness: int) -> dict[str, Any]:
    drawings = scene.drawings
    bar = st.empty()
    if fineness not in drawings:
        subject = scene.subject
        visitor.check_duration(scene.map.points_at(fineness) * scene.multiplications / _MULTIPLICATIONS_A_SECOND)
        store = visitor.store() if scene.is_large else None  # A small model answers in moments.
        steps = scene.map.decision(store, subject.model, str(subject.digest), fineness)
        decision = follow(steps, lambda step: bar.progress(step.fraction, step.stage))
        bar.empty()
        answers = zip(*decision.on_the_images, strict=True)
        scene.answers.update(zip(scene.map.positions.tolist(), answers, strict=True))
        test = subject.data.test
        titles = [f"Test image {position + 1}" for position in scene.map.positions.tolist()]
        if subject.data.has_image_files:
            files = test.example_names()[scene.map.positions.numpy()]
            titles = [f"{title}, {file}" for title, file in zip(titles, files, strict=True)]
        drawings[fineness] = map_drawing(scene.map, decision, scene.names, titles)
    return drawings[fineness]


@st.cache_resource(max_entries=128, show_spinner=False)
def _point_html(key: str, x: float, y: float, _scene: _Scene) -> str:
    shares: dict[str, float] = {}
    for cell, share in _scene.map.shares_at(x, y).items():
        name = _scene.names[_scene.map.labels[cell]]
        shares[name] = shares.get(name, 0) + share
    image = _scene.map.decoded_at(x, y)
    return point_html(image, Answers.of(_scene.subject.model, image[None]), shares, _scene.names)


@st.cache_resource(max_entries=32, show_spinner=False)
def _frames(key: str, ends_digest: str, _scene: _Scene, _first: Tensor, _last: Tensor) -> Tensor:
    return path_frames(_first, _last, _scene.map.embedding, _LARGE_FRAMES if _scene.is_large else _FRAMES)


@st.cache_resource(max_entries=32, show_spinner=False)
def _path_html(key: str, ends_digest: str, _scene: _Scene, _frames: Tensor, _ends: list[End]) -> str:
    numbered = zip((0, len(_frames) - 1), _ends, strict=True)
    known = {number: _scene.answers[end.position] for number, end in numbered if end.position in _scene.answers}
    return path_html(_frames, Answers.along(_scene.subject.model, _frames, known), _scene.names)


def _slide(scene: _Scene, ends: list[End], count: int, write: Callable[..., bytes]) -> bytes:
    frames = path_frames(ends[0].image, ends[1].image, scene.map.embedding, count)
    return write(frames, Answers.of(scene.subject.model, frames), scene.names)


def _usual_ends(scene: _Scene, classes: tuple[int, int]) -> tuple[int, int]:
    """A typical image of the first class, and the nearest of the second."""
    latent_map = scene.map
    test = scene.subject.data.test
    cells = [latent_map.typical_cell(label) for label in classes]
    if cells[0] is not None and cells[1] is not None and classes[0] != classes[1]:
        cells[1] = latent_map.nearest_cell(latent_map.images[cells[0]], classes[1])
    first, last = (
        int(test.rows_of_class(label)[0] if cell is None else latent_map.positions[cell])
        for cell, label in zip(cells, classes, strict=True)
    )
    if first == last:
        last = int(test.rows_of_class(classes[1])[-1])
    return first, last


def _marker(latent_map: LatentMap, end: End) -> dict[str, Any]:
    """An image that is not on the map is drawn beside the one that is nearest to it."""
    positions = latent_map.positions.tolist()
    if end.position in positions:
        return {"at": latent_map.place_of(positions.index(end.position))}
    place = latent_map.place_of(latent_map.nearest_cell(end.image))
    beside = [
        value + (0.4 if value == 0 else -0.4) * (side > 1)
        for value, side in zip(place, latent_map.shape[::-1], strict=True)
    ]
    return {"at": beside, "picture": picture_uri(thumbnails(end.image[None], 96)[0])}


def _choose_point(latent_map: LatentMap, usual: tuple[float, float]) -> tuple[float, float]:
    values = []
    for key, side, default, column in zip("xy", latent_map.shape[::-1], usual, st.columns(2), strict=True):
        look: dict[str, Any] = {"step": 0.25, "format": "%g", "placeholder": f"{default:g}"}
        value = column.number_input(f"Point {key}", 0.0, float(side - 1), None, key=key, **look, **IN_URL)
        values.append(default if value is None else value)
    return values[0], values[1]


def _usual_point(latent_map: LatentMap) -> tuple[float, float]:
    """Halfway between two classes, near the middle."""
    rows, columns = latent_map.shape
    labels = latent_map.labels.view(rows, columns)
    borders = [(x + 0.5, float(y)) for y, x in (labels[:, :-1] != labels[:, 1:]).nonzero().tolist()]
    return min(borders, key=lambda at: abs(at[0] - columns / 2) + abs(at[1] - rows / 2), default=(0.5, 0.0))


def show_map(subject: Subject, classes: tuple[int, int], settings: EmbeddingSettings) -> None:
    data = subject.data
    key = repr((subject.digest, data.name, data.test.fingerprint, data.class_names, settings.embedding_settings()))
    scene = _scene(key, subject, settings)
    _follow_choices(scene, classes)
    layout.on_its_own(partial(_wander, scene, _usual_ends(scene, classes), settings))


def _follow_choices(scene: _Scene, classes: tuple[int, int]) -> None:
    """Other data or another class takes the place of an end that was picked before."""
    now = [(scene.subject.data.name, label) for label in classes]
    for key, before, after in zip(KEYS, st.session_state.get("_end_classes", now), now, strict=True):
        if before != after:
            set_end(key, None)
    st.session_state["_end_classes"] = now


def _wander(scene: _Scene, usual_ends: tuple[int, int], settings: EmbeddingSettings) -> None:
    latent_map = scene.map
    rows, columns = latent_map.shape
    positions = latent_map.positions.tolist()

    def follow_click() -> None:
        if place := st.session_state.latent_map.get("picked"):
            st.session_state.x = max(0.0, min(columns - 1.0, round(float(place[0]), 2)))
            st.session_state.y = max(0.0, min(rows - 1.0, round(float(place[1]), 2)))

    def follow_drag() -> None:
        for key, cell in zip(KEYS, st.session_state.latent_map.get("dragged") or (), strict=False):
            set_end(key, positions[cell % len(positions)])

    left, right = st.columns([11, 8], gap="medium")
    with right:
        close_up = st.container(gap="xsmall")
        path = st.container(gap="xsmall")
        with st.expander("Other ends, or a picture of your own"):
            ends = choose_ends(scene.subject, usual_ends)
            offer_upload(scene.subject)
    words = st.container()
    with st.expander("The point, and a finer decision"):
        point = _choose_point(latent_map, _usual_point(latent_map))
        is_finer = st.toggle("Ask the model at about four times as many points", key="finer", **IN_URL)
    fineness = latent_map.usual_fineness(scene.multiplications) * (2 if is_finer else 1)
    with left:
        marks = {"point": point, "ends": [_marker(latent_map, end) for end in ends]}
        drawing = _drawing(scene, fineness) | marks
        components.show("map", "latent_map", drawing, on_picked_change=follow_click, on_dragged_change=follow_drag)
    words.caption(_meaning(scene, settings, fineness))
    with close_up:
        st.html(_point_html(scene.key, *point, scene))
        nearest = positions[next(iter(latent_map.shares_at(*point)))]
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("The nearest image:", width="content")
            for key, verb in zip(KEYS, ("Start", "End"), strict=True):
                st.button(f"{verb} here ({key.upper()})", key=f"{key}-here", on_click=set_end, args=(key, nearest))
    with path:
        _show_path(scene, ends)


def _show_path(scene: _Scene, ends: list[End]) -> None:
    digest = fingerprint(*(end.image for end in ends))
    frames = _frames(scene.key, digest, scene, ends[0].image, ends[1].image)
    st.markdown("**The geodesic from A to B**")
    strip = st.empty()
    with st.container(horizontal=True, gap="xsmall"):
        animation = partial(_slide, scene, ends, slides.ANIMATION_FRAMES, slides.animation_gif)
        layout.download("Animation (GIF)", animation, "geodesic.gif")
        layout.download(
            "Frames (PNG)", partial(_slide, scene, ends, slides.STRIP_FRAMES, slides.strip_png), "geodesic.png"
        )
    if scene.is_large and st.session_state.get("_path_shown") != digest:  # The frames needn't wait for a slow model.
        strip.html(path_html(frames, None, scene.names))
    strip.html(_path_html(scene.key, digest, scene, frames, ends))
    st.session_state["_path_shown"] = digest


def _meaning(scene: _Scene, settings: EmbeddingSettings, fineness: int) -> str:
    data = scene.subject.data
    shown, present = len(scene.map.labels.unique()), len(data.present_classes())
    of_classes = f", of {shown} of its {present:,} classes" if shown < present else ""
    mistake = " × marks a wrong answer." if data.labelled else ""
    moving = " On its way, patches of A also move to those of B." if settings.decoding == "move" else ""
    return (
        f"{counted(len(scene.map.images), 'test image')} from {layout.plain(data.title)}{of_classes}, sorted so that "
        f"neighbours are of one class and near in {SPACES[settings.embedding]}. Each point between them is the "
        "barycenter of the four around it. Its colour is the model's answer, darker where it is unsure, from "
        f"{counted(scene.map.points_at(fineness), 'decoded point')}.{mistake} The geodesic goes straight from A to B "
        f"in the embedding, and not through the images under the dashed line.{moving}"
    )

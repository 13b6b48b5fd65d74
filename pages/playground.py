from typing import Any

import streamlit as st

from app.playground import point_sources, recordings
from app.widgets import components, layout
from app.widgets.fields import IN_URL, field_input, field_slider
from geoviz.data import planar
from geoviz.lessons.plane_picture import CLASS_COLOURS
from geoviz.lessons.playground import EPOCHS, OPENING_METHODS, Game, PlaygroundSettings, Recording
from geoviz.lessons.smoothed_point import DRAWS, SmoothedPoint
from geoviz.palette import MORE_COLOURS
from geoviz.training.methods.catalog import ADD_ONS, BASES, FOR_GIVEN_WEIGHTS, method_names
from geoviz.training.methods.classes import METHODS
from geoviz.views.table import Cell, Table

SIDE_COLOURS = (MORE_COLOURS[3], MORE_COLOURS[4])
CONSTANTS = {
    "colours": CLASS_COLOURS,
    "extent": planar.EXTENT,
    "epochs": EPOCHS,
    "most": planar.MAX_POINTS,
    "fewest": planar.FEWEST_IN_A_CLASS,
}


def choose_method(side: str, opening: str) -> str:
    first, *others = method_names(opening)
    bases = [name for name in BASES if name not in FOR_GIVEN_WEIGHTS]
    fitting = [name for name in ADD_ONS if not METHODS[name].needs_images]
    with st.container(horizontal=True, wrap=False, width=322, gap="xsmall"):
        base = st.selectbox(f"{side.capitalize()} network", bases, bases.index(first), key=side, width=128, **IN_URL)
        add_ons = st.multiselect("with", fitting, others, key=f"{side}_with", placeholder="nothing", **IN_URL)
    return "+".join([base, *add_ons])


def follow_pick() -> None:
    if place := st.session_state.planes.get("picked"):
        # Set later, since a timer's request that is on its way would put the controls' old values back.
        st.session_state["_picked"] = [max(-planar.EXTENT, min(planar.EXTENT, round(v, 2))) for v in place]
        st.session_state["_outdated"] = True


def follow_drawing() -> None:
    if drawn := st.session_state.planes.get("drawn"):
        point_sources.keep_drawn(drawn["points"])
        st.session_state["_received"] = drawn["sent"]
        st.session_state["_outdated"] = True


def caption(point: SmoothedPoint) -> str:
    votes = f"{point.votes:,} of {DRAWS:,} noisy copies vote for {class_names[point.chosen]}"
    if point.radius is None:
        return f"{votes}: too close to call, so the smoothed classifier abstains."
    attack = f"The nearest attack (✕) is {point.attack_distance:.2f} away." if point.attack else "No attack was found."
    return f"{votes}, which certifies a disc of radius {point.radius:g}. {attack}"


def side_view(method: str, colour: str, recording: Recording | None) -> dict[str, Any]:
    view = {"title": method, "colour": colour, "frames": [], "finished": False}
    if recording:
        view |= {"finished": recording.model is not None, "frames": [each.model_dump() for each in recording.frames]}
        if view["finished"]:
            point = recordings.point_under_noise(recording.game.key, picked, settings.sigma, recording)
            view |= {"probe": point.model_dump(), "caption": recording.message or caption(point)}
    return view


def legend() -> list[tuple[int, str]]:
    shown = set(points.labels.tolist())
    if source == point_sources.DRAWN:
        shown.update(range(point_sources.BRUSHES))
    return [(label, class_names[label]) for label in sorted(shown)]


def hint() -> str:
    if games:
        return ""
    needed = f"at least {planar.FEWEST_IN_A_CLASS} points of each of two classes"
    return f"Drag on a plane to draw {needed}." if source == point_sources.DRAWN else f"Bring {needed}."


def show_planes() -> bool:
    if st.session_state.pop("_outdated", False):  # A click redraws only this part, but it changes the whole page.
        st.rerun()
    found = [recordings.recording(games[side]) if games else None for side in range(2)]
    sides = [side_view(*each) for each in zip(methods, SIDE_COLOURS, found, strict=True)]
    path = games[0].path[1] if games else None
    data = {
        "game": "".join(game.key for game in games) or source + planar.encoded(points),
        "points": [[round(x, 2), round(y, 2), label] for (x, y), label in rows],
        "pairs": list(zip(path.start.tolist(), path.end.tolist(), strict=True)) if path else [],
        "sides": sides,
        "picked": picked,
        "source": source,
        "drawing": source == point_sources.DRAWN,
        "received": st.session_state.get("_received"),
        "trainable": bool(games),
        "classes": legend(),
        "hint": hint(),
    }
    components.show(
        "playground", "planes", data | CONSTANTS, on_picked_change=follow_pick, on_drawn_change=follow_drawing
    )
    return bool(games) and not all(side["finished"] for side in sides)


layout.heading(
    "Playground",
    "Two networks learn the same points. **Click anywhere** to add noise to that point and certify a disc around it.",
)
controls = st.container(horizontal=True)
above, view, below = st.container(), st.container(), st.container()
expert = st.expander("More settings")
with controls:
    sources = [*planar.SHAPES, point_sources.DRAWN, point_sources.UPLOADED]
    source = st.selectbox("Points", sources, key="data", width=150, **IN_URL)
    with st.container(width=120):
        values = {"sigma": field_slider(PlaygroundSettings, "sigma", 0.05)}
    methods = [choose_method(*each) for each in zip(("left", "right"), OPENING_METHODS, strict=True)]
with expert, st.container(horizontal=True):
    values |= {name: field_slider(PlaygroundSettings, name, 0.05) for name in ("spread", "t_max")}
    settings = PlaygroundSettings(**values, seed=field_input(PlaygroundSettings, "seed"))
    if "_picked" in st.session_state:
        st.session_state.x, st.session_state.y = st.session_state.pop("_picked")
    x, y = (
        st.number_input(
            f"Picked {name}",
            min_value=-planar.EXTENT,
            max_value=planar.EXTENT,
            value=start,
            step=0.1,
            key=name,
            **IN_URL,
        )
        for name, start in (("x", -1.0), ("y", 1.5))
    )
    picked = (x, y)
points = point_sources.points_for(source, settings)
class_names = point_sources.class_names(source)
classes = len(planar.learnable_classes(points))
games = [Game(points, settings.config(method, classes)) for method in methods if classes > 1]
if source == point_sources.UPLOADED:
    with below if games and not point_sources.upload_failed() else above:
        point_sources.offer_upload()
rows = list(zip(points.stored.tolist(), points.labels.tolist(), strict=True))
with view, layout.explaining_errors():
    is_training = any(recordings.recording(game).model is None for game in games)
    layout.polling(show_planes, is_training, seconds=0.35, about=("x", "y"))
if games:
    table: list[list[Cell]] = [[*place, label] for place, label in rows]
    layout.commands(*(game.config.command() for game in games))
    layout.download("points.csv", Table(["x", "y", "label"], table).csv(), "points.csv")

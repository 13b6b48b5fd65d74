from typing import Any

import plotly.graph_objects as go
import streamlit as st

from app.widgets import layout
from app.widgets.fields import IN_URL, tabs
from app.widgets.gallery_switch import DIGITS, PHOTOGRAPHS
from geoviz.paths import PHOTOGRAPH_TOUR_FILE, TOUR_FILE
from geoviz.store.files import read_json
from geoviz.views.style import UncheckedFigure

STEPS = {
    "1 Attack": (
        "attack",
        "A small change fools a good model",
        "This network {skill}. An attacker follows its gradient and changes the pixels a little. You still see "
        "{a_near}, but the model is sure of something else.\n\n**Drag the slider** back to 0, and find the size at "
        "which it gives way.",
    ),
    "2 Transport": (
        "transport",
        "Pair one class with another, as cheaply as possible",
        "To learn what lies between {near} and {far}, give each {near} a partner among the {far}s. Random partners are "
        "far apart, and their lines cross. **Optimal transport** is the pairing with the least mean squared distance, "
        "and that distance is the squared **Wasserstein distance**.\n\n**Press Play** to untangle them.",
    ),
    "3 Geodesic": (
        "geodesic",
        "Move every {image} towards its partner",
        "Stop them all at the same share t of the way, and you have a new set of {image}s between the two classes. "
        "This path is the **Wasserstein geodesic**: the shortest way to turn one whole class into the other.\n\n**Drag "
        "t**, and watch {motion}.",
    ),
    "4 Worst case": (
        "worst",
        "The model does worst on the way",
        "Halfway from {near} to {far}, an honest answer is “could be either”. The ordinary model has never seen such "
        "{image}s, so {mistake}. Its loss peaks there: that t is the **worst case**.\n\n**Drag t**, and read its "
        "answers under the {image}s.",
    ),
    "5 Retrain": (
        "retrained",
        "Train on the worst case",
        "A second network was also trained on {image}s from the worst t of every pair of classes. Its confidence now "
        "falls where the {image}s become unclear, and {outcome}.\n\nOn images, random partners train about as "
        "well as transport's. A flat curve is gentler, but it is no guarantee. For that, there is one more step.",
    ),
    "6 Certificate": (
        "certificate",
        "Prove that no small change can work",
        "Add noise to the {image} many times, and let the copies vote. A large enough majority **proves** that no "
        "change up to some radius can alter the vote's result, whatever the attacker tries. Each proof here is wrong "
        "at most one time in a thousand.\n\nMore copies usually prove more. The votes are random, so up to 10,000 "
        "copies each point is the middle one of several tries.\n\n**Drag** the number of copies.",
    ),
}
FILES = {DIGITS: TOUR_FILE, PHOTOGRAPHS: PHOTOGRAPH_TOUR_FILE}
WORDS = {
    DIGITS: {
        "image": "digit",
        "near": "3",
        "a_near": "a 3",
        "far": "8",
        "skill": "reads nearly every digit correctly",
        "motion": "the decoded digits",
        "mistake": "it picks one and is sure",
        "outcome": "the peak is gone",
    },
    PHOTOGRAPHS: {
        "image": "photograph",
        "near": "automobile",
        "a_near": "an automobile",
        "far": "horse",
        "skill": "is small, but names most of CIFAR-10's photographs correctly",
        "motion": "each car's patches travel to its horse's, along a transport plan of their own",
        "mistake": "it picks one, or sees something else altogether",
        "outcome": "the peak is lower. It also trained for fewer epochs, and is less accurate at the ends",
    },
}
NEXT_PAGES = [
    ("playground", "Teach", "Train two networks on points in the plane, and certify a point with a click."),
    ("inspection", "Inspect", "Drop in a model and your photographs, and get a scorecard of its robustness."),
    ("compare", "Compare", "Set two models side by side on the same images, and see which is really better."),
    ("train", "Train", "Train a model on the worst cases, and watch it learn."),
]


@st.cache_resource(show_spinner=False)
def figures(side: str) -> dict[str, go.Figure]:
    return {name: UncheckedFigure(**stored) for name, stored in read_json(FILES[side]).items()}


layout.heading("geoviz", "See, train and prove the robustness of image classifiers. Here is the idea, in six pictures.")
names = list(STEPS)
with st.container(horizontal=True, horizontal_alignment="distribute"):
    step = tabs("Step", "step", names)
    look: dict[str, Any] = {"default": DIGITS, "required": True, "label_visibility": "collapsed"}
    side = st.segmented_control("Images", list(FILES), key="gallery", **look, **IN_URL) or DIGITS
name, title, words = STEPS[step]
text, picture = st.columns([2, 3], gap="large")
with text:
    layout.section(title.format_map(WORDS[side]))
    st.markdown(words.format_map(WORDS[side]))
    later = names[names.index(step) + 1 :]
    if later:
        label = f"Next: {later[0][2:].lower()}"
        st.button(label, type="primary", on_click=lambda: st.session_state.update(step=later[0]), key="next")
with picture:
    layout.chart(figures(side)[name], f"tour-{name}")
for column, (page, link_text, purpose) in zip(st.columns(len(NEXT_PAGES), border=True), NEXT_PAGES, strict=True):
    with column:
        layout.link(page, f"**{link_text}**")
        st.caption(purpose)

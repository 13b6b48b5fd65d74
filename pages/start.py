import plotly.graph_objects as go
import streamlit as st

from app.widgets import layout
from app.widgets.fields import tabs
from geoviz.paths import TOUR_FILE
from geoviz.store.files import read_json
from geoviz.views.style import UncheckedFigure

STEPS = {
    "1 Attack": (
        "attack",
        "A small change fools a good model",
        "This network reads nearly every digit correctly. An attacker follows its gradient and changes the pixels a "
        "little. You still see a 3, but the model is sure of something else.\n\n**Drag the slider** back to 0, and "
        "find the size at which it gives way.",
    ),
    "2 Transport": (
        "transport",
        "Pair one class with another, as cheaply as possible",
        "To learn what lies between 3 and 8, give each 3 a partner among the 8s. Random partners are far apart, and "
        "their lines cross. **Optimal transport** is the pairing with the least mean squared distance, and that "
        "distance is the squared **Wasserstein distance**.\n\n**Press Play** to untangle them.",
    ),
    "3 Geodesic": (
        "geodesic",
        "Move every digit towards its partner",
        "Stop them all at the same share t of the way, and you have a new set of digits between the two classes. This "
        "path is the **Wasserstein geodesic**: the shortest way to turn one whole class into the other.\n\n"
        "**Drag t**, and watch the decoded digits.",
    ),
    "4 Worst case": (
        "worst",
        "The model does worst on the way",
        "Halfway from 3 to 8, an honest answer is “could be either”. The ordinary model has never seen such digits, "
        "so it picks one and is sure. Its loss peaks there: that t is the **worst case**.\n\n**Drag t**, and read its "
        "answers under the digits.",
    ),
    "5 Retrain": (
        "retrained",
        "Train on the worst case",
        "A second network was also trained on digits from the worst t of every pair of classes. Its confidence now "
        "falls where the digits become unclear, and the peak is gone. The price is some doubt at the ends.\n\n"
        "A flat curve is gentler, but it is no guarantee. For that, there is one more step.",
    ),
    "6 Certificate": (
        "certificate",
        "Prove that no small change can work",
        "Add noise to the digit many times, and let the copies vote. A large enough majority **proves** that no change "
        "up to some radius can alter the vote's result, whatever the attacker tries. Each proof here is wrong at most "
        "one time in a thousand.\n\nMore copies usually prove more. The votes are random, so up to 10,000 copies each "
        "point is the middle one of several tries.\n\n**Drag** the number of copies.",
    ),
}
NEXT_PAGES = [
    ("playground", "Teach", "Train two networks on points in the plane, and certify a point with a click."),
    ("inspection", "Inspect", "Drop in a model and your photographs, and get a scorecard of its robustness."),
    ("compare", "Compare", "Set two models side by side on the same images, and see which is really better."),
    ("train", "Train", "Train a model on the worst cases, and watch it learn."),
]


@st.cache_resource(show_spinner=False)
def figures() -> dict[str, go.Figure]:
    return {name: UncheckedFigure(**stored) for name, stored in read_json(TOUR_FILE).items()}


layout.heading("geoviz", "See, train and prove the robustness of image classifiers. Here is the idea, in six pictures.")
names = list(STEPS)
step = tabs("Step", "step", names)
name, title, words = STEPS[step]
text, picture = st.columns([2, 3], gap="large")
with text:
    layout.section(title)
    st.markdown(words)
    later = names[names.index(step) + 1 :]
    if later:
        label = f"Next: {later[0][2:].lower()}"
        st.button(label, type="primary", on_click=lambda: st.session_state.update(step=later[0]), key="next")
with picture:
    layout.chart(figures()[name], f"tour-{name}")
for column, (page, link_text, purpose) in zip(st.columns(len(NEXT_PAGES), border=True), NEXT_PAGES, strict=True):
    with column:
        layout.link(page, f"**{link_text}**")
        st.caption(purpose)

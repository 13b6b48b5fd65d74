import streamlit as st

from app.theory import topics
from app.widgets import layout
from app.widgets.fields import views

TOPICS = {
    "Transport": topics.transport,
    "Errors": topics.errors,
    "Helps or hurts": topics.benefit,
    "Worst case": topics.worst,
    "Regulariser": topics.regularizer,
}

st.title("Gaussian theory", anchor=False)
layout.on_its_own(TOPICS[views("Topic", "topic", list(TOPICS))])

import streamlit as st

from app import layout, theory_topics
from app.fields import tabs

TOPICS = {
    "Transport": theory_topics.transport,
    "Errors": theory_topics.errors,
    "Helps or hurts": theory_topics.benefit,
    "Worst case": theory_topics.worst,
    "Regulariser": theory_topics.regularizer,
}

st.title("Gaussian theory", anchor=False)
layout.on_its_own(TOPICS[tabs("Topic", "topic", list(TOPICS))])

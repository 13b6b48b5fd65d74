"""The app's entry: it runs before every page."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]  # the checkout, or geoviz/_ui in a wheel
if sys.path[0] != str(ROOT):
    sys.path[:] = [str(ROOT), *(entry for entry in sys.path if entry != str(ROOT))]

# Plotly uses pandas if it has begun to load, even in another thread. This waits until it is whole.
import pandas  # noqa: F401
import streamlit as st

from app.server import address, prefetching, warmup
from app.widgets import layout, link_check
from geoviz.plugins import load_plugins

load_plugins()

PAGES = {
    "Learn": [
        ("start", "Start here", "flag"),
        ("playground", "Playground", "gesture"),
        ("theory", "Gaussian theory", "function"),
    ],
    "Explore": [("geodesics", "Geodesics", "show_chart"), ("latent", "Latent space", "scatter_plot")],
    "Evaluate": [
        ("inspection", "Inspect", "troubleshoot"),
        ("compare", "Compare", "compare_arrows"),
        ("certify", "Certify", "verified_user"),
    ],
    "Build": [
        ("harden", "Harden", "shield"),
        ("train", "Train", "model_training"),
        ("experiments", "Experiments", "science"),
        ("distributional", "Distributional", "bubble_chart"),
    ],
    "Follow": [("jobs", "Jobs", "pending_actions")],
}

icon = str(ROOT / "assets" / "icon.svg")
st.set_page_config(page_icon=icon, layout="wide", initial_sidebar_state=220)
st.logo(icon, size="large")
page = st.navigation(
    {
        group: [
            st.Page(ROOT / "pages" / f"{file}.py", title=title, icon=f":material/{symbol}:")
            for file, title, symbol in pages
        ]
        for group, pages in PAGES.items()
    }
)
st.set_page_config(page_title=f"{page.title} · geoviz")
prefetching.stop()  # before a new page clears the state
link = address.query() if address.arrive(page.url_path) else {}
with layout.drawing():
    page.run()
    link_check.report(link)
warmup.start()

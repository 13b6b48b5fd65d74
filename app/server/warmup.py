"""Loading the heavy libraries while the first page is being read."""

import threading
from importlib import import_module

import streamlit as st


@st.cache_resource(show_spinner=False)
def start() -> None:
    threading.Thread(target=_load, daemon=True).start()


def _load() -> None:
    """torch's first optimiser imports the last of these.

    scipy.special and scipy.optimize take their import locks in opposite orders, and a page may be importing the first.
    """
    for module in ("torch", "scipy.special", "scipy.optimize", "scipy.interpolate", "torch._dynamo"):
        import_module(module)

"""Switching a page between the gallery's digits and its photographs."""

from typing import Any

import streamlit as st

DIGITS, PHOTOGRAPHS = "Digits", "Photographs"
_PREFIXES = {DIGITS: "mnist-", PHOTOGRAPHS: "cifar-"}
_KEY = "gallery"


def gallery_switch(digits: dict[str, Any], photographs: dict[str, Any]) -> None:
    """Each side is the values that it gives to the page's controls, by their keys. The model's comes first.

    Call it before those controls are made. It keeps no state: it shows the side that the chosen model is on, if any.
    """
    sides = {DIGITS: digits, PHOTOGRAPHS: photographs}
    key, default = next(iter(digits.items()))
    chosen = st.session_state[key] if key in st.session_state else st.query_params.get_all(key) or default
    first = chosen if isinstance(chosen, str) else next(iter(chosen or ()), "")
    st.session_state[_KEY] = next((side for side, prefix in _PREFIXES.items() if first.startswith(prefix)), None)

    def switch() -> None:
        st.session_state.update(sides.get(st.session_state[_KEY], {}))

    help_text = "The gallery's models of MNIST or of CIFAR-10."
    st.segmented_control("Gallery", list(sides), key=_KEY, on_change=switch, help=help_text, width="content")

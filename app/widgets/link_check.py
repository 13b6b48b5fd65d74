"""Saying so when a link's values were not taken. Streamlit falls back to the defaults in silence."""

from contextlib import suppress
from typing import Any

import streamlit as st

from app.widgets.layout import plain

_MOST_NAMED = 6


def report(link: dict[str, list[str]]) -> None:
    """Call it after the page has made its widgets."""
    refused = [key[:30] for key, texts in link.items() if not _taken(texts, st.session_state.get(key))]
    if refused:
        names = plain(", ".join(refused[:_MOST_NAMED]))
        st.toast(f"Part of this link was not understood ({names}), so defaults are shown there.", duration=30)


def _taken(texts: list[str], value: Any) -> bool:
    if isinstance(value, list):
        return [str(each) for each in value] == [text for text in texts if text]
    if type(value) in (int, float):
        with suppress(ValueError):
            return float(texts[-1]) == value
    return texts[-1].lower() == ("" if value is None else str(value)).lower()

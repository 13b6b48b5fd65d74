"""A comparison on a page."""

from collections.abc import Callable, Sequence

import streamlit as st

from app.widgets import layout
from app.widgets.sections import show_sections
from geoviz.reports.comparison import Comparison
from geoviz.views.comparison_sections import comparison_sections
from geoviz.views.comparison_words import comparison_notes, conclusion


def show_comparison(
    comparison: Comparison, colours: Sequence[str | None] | None = None, actions: Callable[[], None] | None = None
) -> None:
    """`actions` draws whatever belongs between the conclusion and the charts."""
    if sentence := conclusion(comparison):
        st.markdown(f"{'' if comparison.finished else 'So far: '}**{layout.plain(sentence)}**")
    for note in comparison_notes(comparison):
        st.caption(layout.message(note))
    if actions:
        actions()
    show_sections(comparison_sections(comparison, colours))

"""The sections of a report or a comparison, on a page."""

import itertools
from collections.abc import Iterable

import streamlit as st

from app.widgets import layout
from geoviz.views.section import Section

_MOST_ROWS_IN_VIEW = 16


def show_section(section: Section) -> None:
    layout.section(layout.plain(section.title))
    if section.text:
        st.caption(layout.message(section.text))
    if section.figure:
        layout.chart(section.figure, f"figure-{section.key}")
    if section.html:
        st.html(section.html)
    if section.table:
        with st.expander("The numbers") if section.folds_its_table else st.container():
            is_short = len(section.table.rows) <= _MOST_ROWS_IN_VIEW
            layout.table(section.table, section.key, height="content" if is_short else "auto")


def show_sections(sections: Iterable[Section]) -> None:
    """In their order, with neighbours that are not wide side by side."""
    for wide, run in itertools.groupby(sections, lambda section: section.wide):
        for row in itertools.batched(run, 1 if wide else 2):
            columns = [st.container()] if wide else st.columns(2, gap="large")
            for column, section in zip(columns, row, strict=False):
                with column:
                    show_section(section)

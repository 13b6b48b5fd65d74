"""The parts that every page is made of."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import plotly.graph_objects as go
import streamlit as st

from app.server import address, downloads, prefetching, visitor
from geoviz.errors import UserError, file_problem, without_flags
from geoviz.paths import UI_ROOT
from geoviz.views.compact_table import compact_table_html
from geoviz.views.table import Table


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def message(text: str) -> str:
    """An error or a note of the backend, as Markdown."""
    return plain(visitor.as_listed(without_flags(text)))


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        st.error(message(str(error)))
    except OSError as error:
        st.error(message(file_problem(error)))


@contextmanager
def drawing() -> Iterator[None]:
    """Around a page, or a part of one that is redrawn alone."""
    prefetching.stop()
    with downloads.redrawing():
        with explaining_errors():
            yield
        address.follow_controls()


def heading(title: str, meaning: str) -> None:
    st.title(title, anchor=False)
    st.markdown(meaning)


def section(title: str) -> None:
    st.subheader(title, anchor=False)


def chart(figure: go.Figure, key: str, **options: Any) -> None:
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **options)


def table(content: Table, name: str, *more_downloads: Callable[[], None], **options: Any) -> None:
    """A table with its downloads. `name` is the files' stem, unique on the page."""
    rows = content.text_rows()
    columns = {head: [visitor.as_listed(row[i]) for row in rows] for i, head in enumerate(content.columns)}
    st.dataframe(columns, hide_index=True, key=name, **options)
    _table_downloads(content, name, more_downloads)


def wide_table(content: Table, name: str, *more_downloads: Callable[[], None]) -> None:
    """A few rows with many columns, all of them in view on a laptop."""
    st.html(compact_table_html(content))
    _table_downloads(content, name, more_downloads)


def _table_downloads(content: Table, name: str, more_downloads: Iterable[Callable[[], None]]) -> None:
    with st.container(horizontal=True):
        download("CSV", content.csv(), f"{name}.csv")
        for button in more_downloads:
            button()


def download(label: str, content: downloads.Content, file_name: str) -> None:
    """`file_name` is unique on the page. Content that is a function is made on the click."""
    target = downloads.offer(file_name, content)
    st.html(f'<button class="download" data-address="{target}">{html.escape(label)}</button>', width="content")


def commands(*lines: str) -> None:
    st.caption("To reproduce this:")
    st.code(visitor.as_listed("\n".join(lines)), language=None, wrap_lines=True)


def link(page: str, label: str, **query: Any) -> None:
    if not query:
        st.page_link(UI_ROOT / "pages" / f"{page}.py", label=label, icon=":material/arrow_forward:")
        return
    target = html.escape(f"{page}?{urlencode(query, doseq=True)}")
    arrow = '<span aria-hidden="true">→</span>'
    st.html(f'<a class="page-link" href="{target}">{arrow} {html.escape(label)}</a>', width="content")


def on_its_own(draw: Callable[[], object]) -> None:
    """A part of the page whose controls redraw nothing else."""

    @st.fragment
    def part() -> None:
        with drawing():
            draw()

    with st.container():
        part()


def polling(draw: Callable[[], bool], active: bool, seconds: float = 1.0, about: Iterable[str] = ()) -> None:
    """Draw again and again while `draw` says that work goes on, and then redraw the whole page.

    `about` has the keys of the controls that the page itself may just have turned to that work.
    """
    chosen = {key: st.session_state[key] for key in about}

    @st.fragment(run_every=seconds if active else None)
    def refreshed() -> None:
        with explaining_errors():
            if draw() != active:
                # A busy browser's timer can still send a control's old value, and the page would go back to it.
                st.session_state.update({key: value for key, value in chosen.items() if st.session_state[key] != value})
                st.rerun()

    refreshed()

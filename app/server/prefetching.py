"""Filling the caches with what the user may ask for next, while they look at the page."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

import streamlit as st

from app.server import visitor
from geoviz.errors import UserError

_SECONDS_FOR_THE_BROWSER = 0.4  # It is still drawing, perhaps on the same cores.


def start(tasks: Iterable[Callable[[], object]]) -> None:
    """They run in order until this tab's next run. A classroom has no idle time to spend on them."""
    if visitor.in_classroom():
        return
    stopped = st.session_state["_prefetching"] = threading.Event()
    threading.Thread(target=_run, args=(list(tasks), stopped), daemon=True).start()


def stop() -> None:
    if stopped := st.session_state.pop("_prefetching", None):
        stopped.set()


def _run(tasks: list[Callable[[], object]], stopped: threading.Event) -> None:
    stopped.wait(_SECONDS_FOR_THE_BROWSER)
    for task in tasks:
        if stopped.is_set():
            return
        with suppress(UserError):  # The page shows it if the user gets there.
            task()

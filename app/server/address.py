"""Keeping the browser's address and the page's controls equal. All use of Streamlit's internals is here.

Streamlit binds a control to the address, but leaves gaps that would make a reload show something else.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx
from streamlit.runtime.state.query_params import parse_url_param

Query = dict[str, list[str]]


def _context() -> ScriptRunContext:
    context = get_script_run_ctx()
    assert context
    return context


def parsed(query_string: str) -> Query:
    return parse_qs(query_string, keep_blank_values=True)


def query() -> Query:
    """As the browser has it. `st.query_params` may have lost keys without telling it."""
    return parsed(_context().query_string)


def arrive(page: str) -> bool:
    """Whether this run is a page's first. If so, nothing of the last page reaches it."""
    if st.session_state.get("_page") == page:
        return False
    context = _context()
    if "_page" in st.session_state:
        st.session_state.clear()
    if context.is_history_navigation:
        # Streamlit has dropped each key that is named like a control of the last page.
        _write(query())
        with context.session_state.query_params() as params:
            params.set_initial_query_params_from_current()
    st.session_state["_page"] = page
    return True


def pin(key: str) -> None:
    """Keep this control in the address even at its default, because that default will change."""
    st.session_state.setdefault("_pinned", set()).add(key)


def follow_controls() -> None:
    """Call it after the controls are made. Streamlit misses it when a default or a list of options changes."""
    context = _context()
    pinned = st.session_state.get("_pinned", ())
    before = query()
    after = dict(before)
    for key, value in st.session_state.to_dict().items():
        with context.session_state.query_params() as params:
            binding = params.get_binding_for_param(key)
            control = binding and context.session_state._state.get_widget_metadata(binding.widget_id)
        if not control or control.id not in context.shared.widget_ids_this_run:
            continue
        if value == control.deserializer(None) and key not in pinned:
            after.pop(key, None)
        elif not _says(before.get(key), control.serializer(value), control.value_type):
            after[key] = _texts(control.serializer(value))
    if after != before:
        _write(after)


def _says(texts: list[str] | None, value: Any, value_type: str) -> bool:
    with suppress(ValueError):
        return texts is not None and parse_url_param(texts, value_type) == value
    return False


def _texts(value: Any) -> list[str]:
    if value is None or value == []:
        return [""]
    if isinstance(value, bool):
        return [str(value).lower()]
    return [str(each) for each in value] if isinstance(value, list) else [str(value)]


def _write(new: Query) -> None:
    """`st.query_params` refuses the keys of controls."""
    with _context().session_state.query_params() as params:
        params.populate_from_query_string(urlencode(new, doseq=True))
        params.update()  # tells the browser

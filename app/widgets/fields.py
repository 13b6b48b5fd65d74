"""Widgets made from the same fields that validate their values. Each keeps its value in the URL."""

import html
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin
from urllib.parse import urlencode

import streamlit as st
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from app.server import address, visitor
from geoviz.store import Job, Store

IN_URL: dict[str, Any] = {"bind": "query-params"}
_LARGEST_IN_A_BROWSER = 2**53 - 1


def field_input(settings: type[BaseModel], name: str, defaults: dict[str, Any] | None = None, step: float = 0) -> Any:
    field = settings.model_fields[name]
    value = (defaults or {}).get(name, field.default)
    common = _common(name, field)
    if field.annotation is bool:
        return st.toggle(value=value, wrap=True, **common)
    if get_origin(field.annotation) is Literal:
        options = get_args(field.annotation)
        return st.selectbox(options=options, index=options.index(value), **common)
    if field.annotation is str:  # It may be a path on the server.
        return value if visitor.in_classroom() else st.text_input(value=value, **common)
    low, high = _range(field)
    if int in (field.annotation, *get_args(field.annotation)):
        return st.number_input(min_value=int(low), max_value=int(high), value=value, **common)
    value = None if value is None else float(value)
    step = step or _step(value and abs(value))
    return st.number_input(min_value=float(low), max_value=float(high), value=value, step=step, format="%g", **common)


def _step(value: float | None) -> float:
    if value is None or value >= 0.1:
        return 0.05
    if value == 0:
        return 0.01
    return value / 2


def choice(label: str, key: str, titles: dict[str, str]) -> Any:
    """One of the keys of `titles`. The URL holds what is shown."""
    names = {title: name for name, title in titles.items()}
    return names[st.selectbox(label, titles.values(), key=key, **IN_URL)]


def tabs(label: str, key: str, options: list[str]) -> str:
    """Unlike Streamlit's own tabs, only the chosen one is computed."""
    look: dict[str, Any] = {"required": True, "label_visibility": "collapsed", "wrap": True}
    return st.pills(label, options, default=options[0], key=key, **look, **IN_URL) or options[0]


def views(label: str, key: str, options: list[str]) -> str:
    """Tabs that share no controls. Each is a link, and the browser remembers the address at which it was left."""
    chosen = st.query_params.get(key, options[0])
    if chosen not in options[1:]:
        st.query_params.pop(key, None)
        chosen = options[0]
    st.session_state[key] = chosen  # for the link check
    links = []
    for option in options:
        query = "" if option == options[0] else urlencode({key: option})
        current = 'aria-current="page"' if option == chosen else ""
        links.append(f'<a href="?{query}" {current}>{html.escape(option)}</a>')
    st.html(f'<nav class="views" aria-label="{label}" data-key="{key}">{"".join(links)}</nav>')
    return chosen


def newest_or_example(label: str, key: str, store: Store, kind: str, example: str, **look: Any) -> Job:
    """A job of this kind. It opens on the user's newest, or else on the gallery's example."""
    own = store.jobs(kind)
    jobs = {job.id: job for job in store.gallery_jobs(kind) + own}
    names = list(dict.fromkeys([*(job.id for job in own), *jobs]))
    if own:
        address.pin(key)
    return jobs[st.selectbox(label, names, 0 if own else names.index(example), key=key, **look, **IN_URL)]


def field_inputs(
    settings: type[BaseModel], names: Iterable[str], defaults: dict[str, Any] | None = None, columns: int = 3
) -> dict[str, Any]:
    names = list(names)
    values = {}
    for first in range(0, len(names), columns):
        for column, name in zip(st.columns(columns, vertical_alignment="bottom"), names[first:], strict=False):
            with column:
                values[name] = field_input(settings, name, defaults)
    return values


def field_slider(settings: type[BaseModel], name: str, step: float, disabled: bool = False) -> Any:
    field = settings.model_fields[name]
    low, high = map(type(field.default), _range(field))
    return st.slider(
        min_value=low, max_value=high, value=field.default, step=step, disabled=disabled, **_common(name, field)
    )


def _common(name: str, field: FieldInfo) -> dict[str, Any]:
    return {"label": field.title or name, "help": field.description, "key": name, **IN_URL}


def _range(field: FieldInfo) -> tuple[float, float]:
    """An open end is left to the settings' own validation."""
    limits = {
        kind: getattr(rule, kind) for rule in field.metadata for kind in ("ge", "gt", "le", "lt") if hasattr(rule, kind)
    }
    high = limits.get("le", limits.get("lt", _LARGEST_IN_A_BROWSER))
    return limits.get("ge", limits.get("gt", -_LARGEST_IN_A_BROWSER)), min(high, _LARGEST_IN_A_BROWSER)

"""Serving the files that pages offer. A file keeps one address, however often its page is redrawn.

Streamlit's own downloads get a new address with each redraw, so a click during live work may find nothing.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote
from weakref import WeakValueDictionary

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from app.server import address
from geoviz.errors import file_problem

Content = str | bytes | Callable[[], bytes]

_PATIENCE_SECONDS = 5  # for a redraw that the browser has asked for, and that has not begun


@dataclass(frozen=True)
class _File:
    name: str
    content: Content
    drawn_for: address.Query


class _Offers:
    """The files of one page in one tab. They go when the session's state does."""

    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.files: dict[str, _File] = {}
        self.redraws: set[object] = set()
        self.drawn_for: address.Query = {}

    async def current(self, key: str, query: address.Query) -> _File:
        """A control may have been changed an instant before the click. Its redraw comes first."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.files[key].drawn_for != query:
            if not self.redraws and (self.drawn_for == query or time.monotonic() > deadline):
                break
            await asyncio.sleep(0.02)
        return self.files[key]


_by_token: WeakValueDictionary[str, _Offers] = WeakValueDictionary()


def _own_offers() -> _Offers:
    offers: _Offers = st.session_state.setdefault("_offers", _Offers())
    _by_token[offers.token] = offers
    return offers


def offer(file_name: str, content: Content) -> str:
    """Returns the address at which the latest content under this name is served."""
    offers = _own_offers()
    key = file_name.encode().hex()
    offers.files[key] = _File(file_name, content, address.query())
    return f"/download/{offers.token}/{key}"


@contextmanager
def redrawing() -> Iterator[None]:
    offers = _own_offers()
    offers.redraws.add(redraw := object())
    try:
        yield
    finally:
        offers.drawn_for = address.query()
        offers.redraws.remove(redraw)


async def _serve(request: Request) -> Response:
    offers = _by_token.get(request.path_params["token"])
    key = request.path_params["key"]
    if offers is None or key not in offers.files:
        return Response("The page that offered this file is closed. Open it again.", 404)
    file = await offers.current(key, address.parsed(request.url.query))
    try:
        content = await run_in_threadpool(file.content) if callable(file.content) else file.content
    except OSError as error:  # It was deleted in another tab, say.
        return Response(file_problem(error), 410)
    disposition = f"attachment; filename*=utf-8''{quote(file.name, safe='')}"
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return Response(content, headers=headers, media_type="application/octet-stream")


ROUTE = Route("/download/{token}/{key}", _serve)

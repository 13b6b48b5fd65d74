"""Telling the browser that the app is at the root. On a deep link it would otherwise probe, and log two errors."""

from importlib.resources import files

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_HINT = "<head><script>window.__streamlit = { BACKEND_BASE_URL: location.origin }</script>"


class Rooted:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.page = (files("streamlit") / "static" / "index.html").read_text("utf-8").replace("<head>", _HINT, 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and scope["path"][1:].isalpha()
        if is_page and "text/html" in Headers(scope=scope).get("accept", ""):
            await HTMLResponse(self.page, headers={"Cache-Control": "no-cache"})(scope, receive, send)
        else:
            await self.app(scope, receive, send)

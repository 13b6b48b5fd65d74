"""Serving Streamlit's page with our own script in its head, where it runs before Streamlit's."""

from importlib.resources import files
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# An address can hold a drawing or a sweep file, which needn't be repeated in every request.
_HEADERS = {"Cache-Control": "no-cache", "Referrer-Policy": "strict-origin"}
_SCRIPTS = (Path(__file__).with_name("page_head.js"), Path(__file__).parents[1] / "widgets" / "plot_keys.js")


class PageHead:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        script = "".join(path.read_text("utf-8") for path in _SCRIPTS)
        page = (files("streamlit") / "static" / "index.html").read_text("utf-8")
        self.page = page.replace("<head>", f"<head><script>{script}</script>", 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and (scope["path"] == "/" or scope["path"][1:].isalpha())
        if is_page and "text/html" in Headers(scope=scope).get("accept", ""):
            await HTMLResponse(self.page, headers=_HEADERS)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

"""Serving Streamlit's page with our own scripts and style, so that they are there before anything is drawn."""

from importlib.resources import files
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# An address can hold a drawing or a sweep file, which needn't be repeated in every request.
_HEADERS = {"Cache-Control": "no-cache", "Referrer-Policy": "strict-origin"}
_WIDGETS = Path(__file__).parents[1] / "widgets"
_SCRIPTS = (Path(__file__).with_name("page_head.js"), _WIDGETS / "plot_keys.js")


class PageHead:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        script = "".join(path.read_text("utf-8") for path in _SCRIPTS)
        page = (files("streamlit") / "static" / "index.html").read_text("utf-8")
        style = (_WIDGETS / "style.css").read_text("utf-8")
        page = page.replace("<head>", f"<head><script>{script}</script>", 1)
        # In the body, it comes after the rules that Streamlit adds to the head.
        self.page = page.replace("<body>", f"<body><style>{style}</style>", 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and (scope["path"] == "/" or scope["path"][1:].isalpha())
        if is_page and "text/html" in Headers(scope=scope).get("accept", ""):
            await HTMLResponse(self.page, headers=_HEADERS)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

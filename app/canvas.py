"""A small pad to draw on."""

import base64
from pathlib import Path

import streamlit as st

_HTML = '<canvas width="224" height="224" aria-label="Drawing pad"></canvas><button>Clear</button>'
_CSS = """canvas { display: block; width: 196px; background: black; border-radius: 6px;
touch-action: none; cursor: crosshair }
button { margin-top: 6px; padding: 4px 14px; font: inherit; color: inherit; background: none; cursor: pointer;
border: 1px solid var(--st-border-color); border-radius: 6px }"""


def drawing(key: str) -> bytes | None:
    """What has been drawn, as a PNG."""
    script = Path(__file__).with_suffix(".js").read_text()
    pad = st.components.v2.component("drawing_pad", html=_HTML, css=_CSS, js=script)
    picture = pad(key=key, on_picture_change=lambda: None).picture
    return base64.b64decode(picture.partition(",")[2]) if picture else None

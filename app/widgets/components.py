"""The few views that are drawn in the browser, because they follow the pointer or take clicks that no widget can."""

from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

_FOLDER = Path(__file__).parent / "canvases"


@cache
def _source(name: str) -> dict[str, str]:
    """A view's scripts become one module, since a component can't import another file."""
    patterns = {"html": f"{name}.html", "js": f"{name}*.js", "css": "views.css"}
    return {
        kind: "\n".join(file.read_text("utf-8") for file in sorted(_FOLDER.glob(pattern)))
        for kind, pattern in patterns.items()
    }


def show(name: str, key: str, data: Any = None, **callbacks: Any) -> Any:
    source = _source(name)
    view = st.components.v2.component(name, html=source["html"], css=source["css"], js=source["js"])
    return view(key=key, data=data, **callbacks)

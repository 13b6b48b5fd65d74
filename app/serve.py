"""What the `geoviz` command serves: the app behind its gate."""

import os
import sys
import threading
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import streamlit as st
from starlette.middleware import Middleware

from app.server import downloads
from app.server.gate import Gate
from app.server.page_head import PageHead
from geoviz.paths import CLASSROOM_VARIABLE

app = st.App(
    ROOT / "app" / "main.py",
    routes=[downloads.ROUTE],
    middleware=[Middleware(Gate, token=os.environ.get(CLASSROOM_VARIABLE)), Middleware(PageHead)],
)
threading.Thread(target=import_module, args=("pandas",), daemon=True).start()  # while the browser opens

"""Starting the app."""

import runpy
import sys

from geoviz.paths import UI_ROOT


def launch(port: int | None, no_browser: bool) -> None:
    """The server's other settings are in app/.streamlit/config.toml."""
    flags = ["--server.address=127.0.0.1", f"--server.headless={no_browser}"]
    sys.argv = ["streamlit", "run", str(UI_ROOT / "app" / "main.py"), *flags, *[f"--server.port={port}"] * bool(port)]
    runpy.run_module("streamlit", run_name="__main__")

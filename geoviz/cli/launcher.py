"""Starting the app, for one user or for a classroom."""

import ipaddress
import os
import runpy
import secrets
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from urllib.parse import quote

import click

from geoviz.errors import UserError
from geoviz.paths import CLASSROOM_VARIABLE, UI_ROOT

_LOOPBACK = "127.0.0.1"
_CLASSROOM_UPLOAD_MB = 100
_EASY_TO_READ = "abcdefghjkmnpqrstuvwxyz23456789"


def launch(port: int | None, no_browser: bool, classroom: bool, host: str | None, token: str | None) -> None:
    """`token` is None to make one up, and empty for none. The other settings are in app/.streamlit/config.toml."""
    if not classroom and (host or token == ""):
        raise UserError("--host and --no-token are for serving other people. Add --classroom.")
    host = host or ("0.0.0.0" if classroom else _LOOPBACK)
    port = _free_port(host, port)
    # Streamlit's own greeting would ask an outside service for this machine's address.
    flags = [
        f"--server.address={host}",
        f"--server.port={port}",
        "--server.headless=1",
        "--logger.hideWelcomeMessage=1",
    ]
    local_host = _LOOPBACK if ipaddress.ip_address(socket.gethostbyname(host)).is_unspecified else host
    address = f"http://{local_host}:{port}"
    os.environ.pop(CLASSROOM_VARIABLE, None)
    if classroom:
        if token is None:
            token = _new_token()
        os.environ[CLASSROOM_VARIABLE] = token
        flags += ["--server.allowedHosts=*", f"--server.maxUploadSize={_CLASSROOM_UPLOAD_MB}"]
        entry = f"The access token is {token}" if token else "There is no token: anyone who can reach it may enter"
        click.echo(f"Classroom at http://{host if local_host == host else socket.gethostname()}:{port}\n{entry}")
        if token:
            address += f"/?token={quote(token)}"
    click.echo(f"geoviz is at {address}")
    if not no_browser:
        threading.Thread(target=_open_when_ready, args=(local_host, port, address), daemon=True).start()
    sys.argv = ["streamlit", "run", str(UI_ROOT / "app" / "serve.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _new_token() -> str:
    groups = ["".join(secrets.choice(_EASY_TO_READ) for _ in range(4)) for _ in range(3)]
    return "-".join(groups)


def _free_port(host: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else range(8501, 8601):
        try:
            socket.create_server((host, port)).close()
        except OSError as error:
            problem = error.strerror
        else:
            return port
    raise UserError(f"Can't serve on {host}:{port} ({problem}). Choose another --port or --host.")


def _open_when_ready(host: str, port: int, address: str) -> None:
    for _ in range(600):
        with suppress(OSError), socket.create_connection((host, port)):
            webbrowser.open(address)
            return
        time.sleep(0.1)

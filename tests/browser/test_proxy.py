"""The classroom behind nginx, with the configuration that the docs give."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from tests.browser import driving

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
DOCS = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")


@contextmanager
def https_proxy(folder, upstream):
    """Yields its address. It is one process on the loopback, with a throwaway certificate."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1 -keyout geoviz.key -out geoviz.crt"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    port = driving.free_port()
    site = re.search(r"```nginx\n(.*?)```", DOCS, re.DOTALL)[1]
    changes = {"listen 443": f"listen 127.0.0.1:{port}", "http://127.0.0.1:8501": upstream, "/etc/ssl/": ""}
    for documented, here in changes.items():
        assert documented in site
        site = site.replace(documented, here)
    temporary = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    alone = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
    (folder / "nginx.conf").write_text(f"{alone} http {{ access_log off; {temporary} {site} }}")
    with driving.listening([NGINX, "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, folder / "nginx.log"):
        yield f"https://127.0.0.1:{port}"


@pytest.mark.usefixtures("chromium")
def test_a_student_enters_uploads_trains_and_downloads_over_https(tmp_path):
    if not NGINX:
        (pytest.fail if os.environ.get("GEOVIZ_REQUIRE_ALL") else pytest.skip)("needs nginx")
    pixels = np.random.default_rng(0).integers(0, 256, (2000, 28, 28), np.uint8)  # over nginx's own limit of 1 MB
    labels = np.arange(2000) % 2
    np.savez(tmp_path / "mine.npz", x_train=pixels, y_train=labels, x_test=pixels[:50], y_test=labels[:50])
    with (
        driving.server(tmp_path, "--classroom", "--host=127.0.0.1", "--token=chalk") as upstream,
        https_proxy(tmp_path, upstream) as address,
        driving.browser_page(expected="401", base_url=address, ignore_https_errors=True) as page,
    ):
        sockets = []
        page.on("websocket", lambda socket: sockets.append(socket.url))
        assert page.goto("/train?preset=Plain&arch=mlp-small&epochs=1").status == 401
        page.get_by_label("token").fill("chalk")
        page.keyboard.press("Enter")
        driving.wait_for_plot(page, "loss")
        driving.settle(page)
        driving.open_expanders(page, ".st-key-data_file")
        page.locator(".st-key-data_file input[type=file]").set_input_files(tmp_path / "mine.npz")
        page.wait_for_url(re.compile("data=.*mine"))
        page.get_by_role("button", name="Start training").click()
        page.get_by_text("on 50 examples").wait_for()
        driving.open_expanders(page)
        assert driving.download(page, "CSV").count("\n") == 3  # the two classes

        long_text = "# " + "=" * 9000 + "\n[train]\nepochs = 1"
        query = urlencode({"view": "Start a sweep", "recipe": "your own", "toml": long_text, "token": "chalk"})
        page.goto(f"/experiments?{query}")
        assert driving.download(page, "sweep.toml") == long_text

        assert sockets and all(url.startswith(address.replace("https", "wss")) for url in sockets)
        secure = {cookie["name"] for cookie in page.context.cookies() if cookie["secure"]}
        assert secure >= {"geoviz_pass", "geoviz_visitor"} and "chalk" not in page.url

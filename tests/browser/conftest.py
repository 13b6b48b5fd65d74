import os

import pytest

from tests.browser import driving


@pytest.fixture
def chromium():
    if not driving.CHROMIUM:
        (pytest.fail if os.environ.get("GEOVIZ_REQUIRE_ALL") else pytest.skip)("needs chromium on PATH")


@pytest.fixture
def page(chromium, tmp_path):
    """A browser tab on a fresh server."""
    with driving.server(tmp_path) as address, driving.browser_page(base_url=address) as page:
        page.goto("/")
        yield page
    assert "Traceback" not in (tmp_path / "server.log").read_text()

"""A real server and a real Chromium, for the browser tests and the app's benchmark."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

CHROMIUM = os.environ.get("GEOVIZ_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
# Refusing requests with a route would turn the browser's cache off, and make every reload slow.
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def server(folder, *flags):
    """Yields its address. GEOVIZ_PYTHON names another environment's Python, to try an installed copy."""
    port = free_port()
    command = [os.environ.get("GEOVIZ_PYTHON", sys.executable), "-m", "geoviz", "--no-browser", "--port", str(port)]
    with listening([*command, *flags], port, folder / "server.log"):
        yield f"http://127.0.0.1:{port}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, log_path):
    """Runs a program, from when it answers on this port."""
    with log_path.open("w") as log, subprocess.Popen(command, cwd=log_path.parent, stdout=log, stderr=log) as process:
        try:
            for _ in range(3000):
                assert process.poll() is None, log_path.read_text()
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@contextmanager
def browser_page(expected=None, **options):
    """Fails on an error in the console, unless it is `expected`, and on any request that isn't to loopback."""
    from playwright.sync_api import sync_playwright

    problems = []

    def note_if_foreign(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            problems.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS.split(), _ONLY_LOOPBACK])
        page = browser.new_page(**{"viewport": {"width": 1366, "height": 900}} | options)
        page.set_default_timeout(90_000)
        page.on("request", note_if_foreign)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(f"{line.text} {line.location}"))
        yield page
        browser.close()
    assert not [each for each in problems if not expected or expected not in each], problems


def plot(key):
    return f".st-key-{key} .js-plotly-plot"


def traces(page, key):
    return page.wait_for_function(f"document.querySelector('{plot(key)}')?.data").json_value()


def wait_for_plot(page, key, condition="true"):
    """`condition` is JavaScript about the plot's `data`."""
    page.wait_for_function(
        f"() => {{ const data = document.querySelector('{plot(key)}')?.data; return data && ({condition}); }}"
    )


def scrub(page, key):
    """Moves a plot's slider to its start."""
    page.locator(f"{plot(key)} .slider-rail-touch-rect").click(position={"x": 3, "y": 10}, force=True)


def open_expanders(page, containing="*"):
    for summary in page.locator(f"details:not([open]):has({containing}) > summary").element_handles():
        summary.evaluate("summary => summary.click()")


def settle(page):
    page.wait_for_selector("[data-test-script-state=notRunning]")


def go_to(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    page.get_by_role("heading", name=title, exact=True).wait_for()
    settle(page)


def type_into(page, label, value):
    field = page.get_by_label(label, exact=True)
    field.fill(str(value))
    field.press("Enter")


def choose(page, key, option):
    """Typed, since a long list draws only the options in view, and tried again, since a redraw closes the list."""
    from playwright.sync_api import TimeoutError

    field = page.locator(f".st-key-{key} input")
    for tries_left in reversed(range(10)):
        settle(page)
        field.click()
        field.fill(option)
        try:
            return page.get_by_role("option", name=option, exact=True).click(timeout=3000)
        except TimeoutError:
            if not tries_left:
                raise
            field.press("Escape")
    return None


def download(page, label):
    with page.expect_download() as arrival:
        page.locator("button.download", has_text=label).first.click()
    return arrival.value.path().read_text()

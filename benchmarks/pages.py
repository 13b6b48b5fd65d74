"""How long a user waits in Chromium, from an action until the new figure is there.

Usage: python -m benchmarks.pages [CHECKPOINT ...]
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from streamlit.testing.v1 import AppTest

from benchmarks.timing import seconds, show
from geoviz.data import planar
from geoviz.jobs.worker import submit
from geoviz.lessons.playground import OPENING_METHODS, Game, PlaygroundSettings, Recording
from geoviz.library.runs import Run
from geoviz.paths import UI_ROOT
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.views.table import Cell, Table
from tests.browser.driving import browser_page, choose, go_to, plot, server, settle, wait_for_plot
from tests.helpers import stop_worker, wait_for

SLIDER_MOVES = [None] * 5  # For `enter`, None is one step to the right.
# Timed inside the page, from the user's last event to the first frame that differs.
WATCH = """selector => {
    const state = (e = document.querySelector(selector)) => JSON.stringify(e?.data ?? e?.textContent);
    const before = state();
    window.waited = null;
    for (const kind of ['keydown', 'click']) addEventListener(kind, () => window.acted = performance.now(), true);
    const look = () => state() == before ? requestAnimationFrame(look) : waited = performance.now() - window.acted;
    look();
}"""


def response(page: Any, selector: str, action: Callable[[], None]) -> float:
    page.evaluate(WATCH, selector)
    action()
    page.wait_for_function("window.waited", polling=200, timeout=10_000)
    settle(page)
    time.sleep(0.5)
    return float(page.evaluate("window.waited")) / 1000


def enter(page: Any, key: str, value: object) -> None:
    if value is None:
        page.locator(f".st-key-{key}").get_by_role("slider").press("ArrowRight")
        return
    if isinstance(value, str):
        choose(page, key, value)
        return
    field = page.locator(f".st-key-{key} input")
    field.fill(str(value))
    time.sleep(0.3)
    field.press("Enter")


def median_response(page: Any, selector: str, key: str, values: Iterable[object]) -> float:
    return statistics.median(response(page, selector, partial(enter, page, key, value)) for value in values)


def measurements(page: Any, folder: Path) -> Iterator[list[Cell]]:
    started = time.perf_counter()
    with server(folder) as address:
        page.goto(address)
        wait_for_plot(page, "tour-attack")
        yield ["First picture, from the command", time.perf_counter() - started]
        time.sleep(5)
        controls = [
            ("Gaussian theory", plot("transport"), "angle0", SLIDER_MOVES),
            ("Playground", "canvas.curve", "", []),
            ("Distributional", plot("distances"), "image_degrees", SLIDER_MOVES),
            ("Experiments", plot("sweep-plot"), "", []),
            ("Geodesics", plot("geodesic"), "to", "01245"),
            ("Latent space", ".filmstrip", "to", "01245"),
            ("Compare", plot("figure-differences"), "", []),
            ("Train", ".st-key-estimate", "epochs", range(100, 600, 100)),
            ("Certify", ".st-key-results", "n", range(2000, 7000, 1000)),
        ]
        for title, selector, key, values in controls:
            started = time.perf_counter()
            go_to(page, title)
            page.locator(selector).wait_for()
            yield [f"{title}: first visit", time.perf_counter() - started]
            time.sleep(2)
            if values:
                yield [f"{title}: a new value", median_response(page, selector, key, values)]
        yield from teaching(page, address)
        page.goto(f"{address}/certify?models=mnist-gaussian&n=100000")
        button = page.get_by_role("button", name="Certify")
        button.wait_for()
        time.sleep(3)
        started = time.perf_counter()
        button.click()
        wait_for_plot(page, "certified", "data[1].y[0] > 0.9")
        yield ["Certify: a valid table for all 200 digits", time.perf_counter() - started]
        page.get_by_role("button", name="Stop").click()
        for checkpoint in sys.argv[1:]:
            yield from inspection(page, address, Path(checkpoint))
        store = Store.default()
        job = Run.create(store, TrainConfig(arch="lenet", epochs=1000))
        submit(store, job)
        wait_for(lambda: Run.read(job).result)
        # Values that are not yet cached.
        for title, path, selector, key, values in (
            ("Gaussian theory", "theory", plot("transport"), "angle1", SLIDER_MOVES),
            ("Geodesics", "geodesics", plot("geodesic"), "to", "679"),
        ):
            page.goto(f"{address}/{path}")  # The sidebar would return to the topic that was left.
            page.locator(selector).wait_for()
            yield [f"{title}: a new value while a job trains", median_response(page, selector, key, values)]
        store.cancel(job)
        page.goto("about:blank")  # or it would log the server's end as an error


def teaching(page: Any, address: str) -> Iterator[list[Cell]]:
    for topic, chart, key in (
        ("Errors", "errors", "n0"),
        ("Helps or hurts", "independent", "n0"),
        ("Worst case", "ball", "eps"),
    ):
        page.goto(f"{address}/theory?topic={topic}")
        wait_for_plot(page, chart)
        time.sleep(1)
        yield [f"Gaussian theory, {topic}: a new value", median_response(page, plot(chart), key, SLIDER_MOVES)]
    for methods in (OPENING_METHODS, ("smoothadv", "smoothmix+geodesic")):
        points = planar.generated("spirals", 0.15, 0)
        games = [Game(points, PlaygroundSettings().config(method)) for method in methods]
        times = [sum(seconds(partial(list, Recording(g, Store.default()).record())) for g in games) for _ in range(2)]
        yield [f"Playground: training {' and '.join(methods)}", min(times)]


def inspection(page: Any, address: str, checkpoint: Path) -> Iterator[list[Cell]]:
    page.goto(f"{address}/inspection")
    page.get_by_text("The model sees").wait_for()
    started = time.perf_counter()
    page.locator(".st-key-checkpoint input[type=file]").set_input_files(checkpoint)
    page.get_by_text("The verdict so far").wait_for()
    yield [f"Inspect {checkpoint.name}: first figures", time.perf_counter() - started]
    page.get_by_text("Read as").wait_for()
    page.get_by_role("button", name="Stop").wait_for(state="detached", timeout=300_000)
    yield [f"Inspect {checkpoint.name}: the quick report", time.perf_counter() - started]


def server_side() -> Iterator[list[Cell]]:
    """The page's script alone, without the browser's drawing."""
    app = AppTest.from_file(UI_ROOT / "app" / "main.py", default_timeout=60).run()
    for name, kind, key, values in (
        ("theory", "slider", "angle0", range(10, 35, 5)),
        ("geodesics", "selectbox", "to", "01245"),
        ("latent", "selectbox", "to", "01245"),
    ):
        app.switch_page(f"../pages/{name}.py").run()
        times = [seconds(getattr(app, kind)(key=key).set_value(value).run) for value in values]
        yield [f"{name}.py: the server's answer to a new value", statistics.median(times)]


def main() -> None:
    with tempfile.TemporaryDirectory() as home, browser_page() as page:
        os.environ["GEOVIZ_HOME"] = home
        folder = Path(home)
        rows: list[list[Cell]] = []
        try:
            rows.extend(measurements(page, folder))
            rows.extend(server_side())
        finally:
            stop_worker(folder)
            show("The app", Table(["Wait", "Seconds"], rows, {"Seconds": ".2f"}))


if __name__ == "__main__":
    main()

"""How long the server takes to answer the latent map's controls, once the map is drawn.

python -m benchmarks.latent_map [MODEL [DATA]]      a stored model's id, and a data set as the page lists it
"""

import statistics
import sys
import time

from streamlit.testing.v1 import AppTest

from benchmarks.timing import show
from geoviz.paths import UI_ROOT
from geoviz.views.table import Cell, Table


def _timed(app: AppTest) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    app.run()
    assert not (app.exception or app.error)
    return time.perf_counter() - wall, time.process_time() - processor


def main(model: str = "mnist-erm", data: str = "") -> None:
    """A browser redraws only the map's part of the page, so it waits less than this."""
    app = AppTest.from_file(UI_ROOT / "app" / "main.py", default_timeout=600).run()
    app.switch_page("../pages/latent.py")
    app.query_params.update({"model": model} | ({"data": data} if data else {}))
    rows: list[list[Cell]] = [["First visit", *_timed(app)]]
    times: dict[str, list[tuple[float, float]]] = {"Another point": [], "An end on the map": [], "Any other end": []}
    for step in range(5):
        app.number_input(key="b").set_value(step + 2)
        times["Any other end"].append(_timed(app))
        app.number_input(key="x").set_value(step + 0.3)
        times["Another point"].append(_timed(app))
        app.button(key="b-here").click()
        times["An end on the map"].append(_timed(app))
    rows += [[title, *map(statistics.median, zip(*each, strict=True))] for title, each in times.items()]
    show(f"The latent map of {model}", Table(["Wait", "Seconds", "CPU seconds"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])

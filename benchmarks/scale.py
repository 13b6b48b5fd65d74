"""Every feature through Python, the command line and the page, on small and large generated inputs.

Usage: python -m benchmarks.scale [many] [large] [folders] [checkpoint] [store]
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

import geoviz
from benchmarks import scale_inputs
from benchmarks.timing import seconds, show
from geoviz.paths import UI_ROOT
from geoviz.views.table import Cell, Table

Rows = Iterator[list[Cell]]
MANY = [(2, 100, 28), (200, 10_000, 32), (200, 100_000, 32)]  # classes, images, side
LARGE = [(2, 100, 224), (2, 1000, 224)]
PAGES = ("train", "geodesics", "latent", "certify", "inspection", "distributional")
# A child's peak memory starts from its parent's, so a small process stands between.
_PEAK = "import resource, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
_PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def command(line: str) -> list[Cell]:
    """Its seconds and its peak megabytes."""
    started = time.perf_counter()
    words = [sys.executable, "-c", _PEAK, sys.executable, "-m", "geoviz", *line.split()]
    ended = subprocess.run(words, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return [time.perf_counter() - started, int(ended.stdout) >> (20 if sys.platform == "darwin" else 10)]


def page(name: str, **query: Any) -> list[Cell]:
    """The server's seconds for a first visit and for a redraw."""
    with patch("geoviz.jobs.worker.ensure_worker"):
        app = AppTest.from_file(UI_ROOT / "app" / "main.py", default_timeout=600).run()
        app.switch_page(f"../pages/{name}.py").query_params.update(query)
        first = seconds(app.run)
        again = min(seconds(app.run) for _ in range(3))
    assert not (app.exception or app.error), [each.value for each in (*app.exception, *app.error)]
    return [first, again]


def row(size: str, feature: str, call: Callable[[], object] | None, line: str, visit: Any = None) -> list[Cell]:
    nothing: list[Cell] = [None, None]
    cells = [size, feature, call and seconds(call), *(command(line) if line else nothing)]
    return cells + (visit() if visit else nothing)


def on_data(folder: Path, classes: int, images: int, side: int) -> Rows:
    name = f"{images}-{side}.npz"
    size = f"{classes} classes, {images:,} at {side} px"
    scale_inputs.write_data(folder / name, classes, images, side)
    arch = "lenet5" if side <= 32 else "convnet"
    settings: dict[str, Any] = {"data": name, "arch": arch, "method": "gaussian+geodesic", "epochs": 1}
    runs = []
    flags = " ".join(f"--{key} {value}" for key, value in settings.items())
    visit = partial(page, "train", data=name, arch=arch)
    yield row(size, "Train an epoch", lambda: runs.append(geoviz.train(**settings)), f"train {flags}", visit)
    run = runs[0].id
    model = geoviz.load_model(run)
    test = geoviz.load_dataset(name).test
    ends = [test.of_class(label, 64) for label in (0, 1)]
    few = test.limited(20)
    measure = partial(geoviz.performance_geodesic, model, *ends, (0, 1))
    yield row(size, "A geodesic", measure, f"geodesic {run}", partial(page, "geodesics", models=run))
    yield row(size, "Latent space", None, "", partial(page, "latent", model=run))
    attack = partial(geoviz.attack, model, few.stored, few.labels, attack="pgd", steps=10)
    yield row(size, "Attack 20", attack, f"attack {run} --attack pgd --steps 10 --limit 20")
    certify = partial(geoviz.certify, model, few.stored, few.labels, 0.5, n=50, n0=10)
    line = f"certify {run} --n 50 --n0 10 --limit 20"
    yield row(size, "Certify 20, n = 50", certify, line, partial(page, "certify", models=run))
    yield row(size, "Inspect", None, f"inspect {run}", partial(page, "inspection", model=run))


def data(folder: Path, cases: list[tuple[int, int, int]]) -> Rows:
    geoviz.train(method="geodesic", epochs=1, train_limit=100)  # The first optimiser and coupling import much.
    for each in cases:
        yield from on_data(folder, *each)


def folders(folder: Path) -> Rows:
    for images in (10_000, 100_000):
        path = folder / f"pictures-{images}"
        scale_inputs.write_data(path, classes=200, images=images, side=32)
        line = f"train --data {path} --epochs 1 --train-limit 200"
        yield row(f"{images:,} PNG files", "Read", partial(geoviz.load_dataset, path), line)


def checkpoint(folder: Path) -> Rows:
    for megabytes in (10, 100):
        path = folder / f"wide-{megabytes}.pt"
        scale_inputs.write_checkpoint(path, megabytes)
        yield row(f"{megabytes} MB checkpoint", "Recognise", partial(geoviz.load_model, path, "mnist-sample"), "")
        yield row(f"{megabytes} MB checkpoint", "Inspect", None, f"inspect {path} --data mnist-sample")


def store(folder: Path) -> Rows:
    yield row("", "--help", None, "--help")
    for runs in (100, 1000):
        home = folder / f"home-{runs}"
        scale_inputs.fill_store(home, runs)
        with patch.dict(os.environ, GEOVIZ_HOME=str(home)):
            yield row(f"{runs:,} runs", "List", None, "runs", partial(page, "experiments", view="Runs"))
            for name in PAGES:
                yield row(f"{runs:,} runs", f"{name}.py", None, "", partial(page, name))


def main() -> None:
    logging.disable(logging.WARNING)
    parts: dict[str, Callable[[Path], Rows]] = {"many": partial(data, cases=MANY), "large": partial(data, cases=LARGE)}
    parts |= {part.__name__: part for part in (folders, checkpoint, store)}
    columns = ["Input", "Feature", "Python, s", "Command, s", "Its peak, MB", "Page, s", "Redraw, s"]
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(GEOVIZ_DATA=folder, GEOVIZ_HOME=f"{folder}/home")
            formats = {column: ".2f" for column in columns if column.endswith(", s")}
            show(name, Table(columns, list(parts[name](Path(folder))), formats))


if __name__ == "__main__":
    main()

"""Each feature through Python, the command line and the page, on large pretrained networks with 1,000 classes.

Usage: python -m benchmarks.large_models DATA MODEL ... [--report]     MODEL is a file or a hub name, with its flags

DATA is the name of a folder of photographs in GEOVIZ_DATA.
The quick report takes minutes for each model, so it is timed only on request.
"""

import logging
import os
import sys
import tempfile
import warnings
from functools import partial

import geoviz
from benchmarks.photographs import plain_pass_seconds
from benchmarks.scale import Rows, command, page, row
from benchmarks.timing import show
from geoviz.store import Store
from geoviz.views.table import Cell, Table

COLUMNS = ["Network", "Feature", "Python, s", "Command, s", "Peak, MB", "Page, s", "Redraw, s"]


def features(source: str, data: str, with_report: bool) -> Rows:
    yield [
        source,
        "Import, and predict 1",
        None,
        *command(f"predict {source} --data {data} --n 12 --limit 1"),
        None,
        None,
    ]
    stored = Store.default().jobs("imports")[0].id
    model = geoviz.load_model(stored)
    test = geoviz.load_dataset(data, model=model).test
    few = test.limited(4)
    images = few.inputs()
    yield [source, "100 plain passes", 100 * plain_pass_seconds(model, images.shape[1:]), None, None, None, None]
    given = f"{stored} --data {data}"
    attack = partial(geoviz.attack, model, images, few.labels, norm="linf")
    yield row(source, "PGD on 4", attack, f"attack {given} --norm linf --limit 4")
    certify = partial(geoviz.certify, model, images, few.labels, 0.25, n=20, n0=5)
    visit = partial(page, "certify", models=stored, data=data)
    yield row(source, "Certify 4, 100 passes", certify, f"certify {given} --n 20 --n0 5 --limit 4", visit)
    first, second = few.labels[:2].tolist()
    measure = partial(geoviz.performance_geodesic, model, images[:1], images[1:2], (first, second))
    visit = partial(page, "geodesics", models=stored, data=data)
    yield row(source, "A geodesic", measure, f"geodesic {given} --pairs 1", visit)
    yield row(source, "The latent map", None, "", partial(page, "latent", model=stored, data=data))
    if with_report:
        yield row(
            source, "The quick report", None, f"inspect {given}", partial(page, "inspection", model=stored, data=data)
        )


def main() -> None:
    data, *sources = (word for word in sys.argv[1:] if word != "--report")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as home, warnings.catch_warnings(action="ignore"):
        os.environ["GEOVIZ_HOME"] = home
        for source in sources:
            rows: list[list[Cell]] = []
            try:
                rows.extend(features(source, data, "--report" in sys.argv))
            finally:
                show(source, Table(COLUMNS[1:], [each[1:] for each in rows], dict.fromkeys(COLUMNS[2:], ".1f")))


if __name__ == "__main__":
    main()

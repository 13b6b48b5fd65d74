"""How many checkpoints load, with no hint but their data set's name, within 0.5 points of their true accuracy.

Usage: python -m benchmarks.recognition FOLDER [SEED]. A folder without an expected.json is first filled from the zoo.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import torch

import geoviz
from benchmarks.checkpoint_zoo import build
from benchmarks.timing import show
from geoviz.evaluation.accuracy import accuracy
from geoviz.views.table import Cell, Table


def main(folder: Path, seed: int) -> None:
    if not (folder / "expected.json").exists():
        build(folder, seed)
    rows: list[list[Cell]] = []
    for name, truth in json.loads((folder / "expected.json").read_text()).items():
        data = geoviz.load_dataset(truth["dataset"])
        started = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):
                model = geoviz.load_model(folder / name, data)
        except geoviz.UserError:
            model = None
        seconds = time.perf_counter() - started
        wanted = truth["accuracy_first_2000"]
        got = model and accuracy(model, data.test.subset(torch.arange(2000)))
        if truth.get("rebuildable", True):
            right = bool(got and abs(got - wanted) <= 0.005)
        else:
            right = model is None
        rows.append([name, model.card.arch if model else "refused", wanted, got, seconds, "yes" if right else "NO"])
    formats = {"True": ".2%", "Ours": ".2%", "Seconds": ".1f"}
    title = f"{sum(row[-1] == 'yes' for row in rows)} of {len(rows)} right"
    show(title, Table(["File", "Read as", "True", "Ours", "Seconds", "Right"], rows, formats))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)

"""The cost of a geodesic epoch against a plain one over as many images, and the quick preset from the CLI."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time

import geoviz
from benchmarks.timing import DEVICE, seconds, show
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.presets import PRESETS
from geoviz.training.trainer import Trainer
from geoviz.views.table import Cell, Table


def epoch_costs(arch: str, base: str) -> list[Cell]:
    """Two plain epochs see as many images as one geodesic epoch, real and synthetic."""
    data = geoviz.load_dataset().to(DEVICE)
    configs = [TrainConfig(arch=arch, method=method, epochs=10) for method in (base, f"{base}+geodesic")]
    trainers = [Trainer(config, data, Store.default()) for config in configs]
    for trainer in trainers:
        finish(trainer.prepare())
    times = [[seconds(lambda t=trainer: finish(t.train_epoch())) for trainer in trainers] for _ in range(4)]  # type: ignore[misc]
    plain, geodesic = (min(each) for each in zip(*times, strict=True))
    return [arch, base, 2 * plain, geodesic, geodesic / (2 * plain)]


def quick_preset(seed: int) -> list[Cell]:
    words = shlex.split(TrainConfig(**PRESETS["Quick"].settings, seed=seed).command())
    started = time.perf_counter()
    answer = subprocess.run([sys.executable, "-m", *words, "--json"], capture_output=True, check=True).stdout
    return [seed, time.perf_counter() - started, json.loads(answer)["clean_accuracy"]]


def main() -> None:
    rows = [epoch_costs(arch, base) for arch in ("lenet5", "lenet", "mlp") for base in ("erm", "gaussian")]
    columns = ["Network", "Base", "Plain, s", "Geodesic, s", "Ratio"]
    show("An epoch on the MNIST sample", Table(columns, rows, dict.fromkeys(columns, ".2f")))
    rows = [quick_preset(seed) for seed in range(3)]
    show("The quick preset", Table(["Seed", "Seconds", "Accuracy"], rows, {"Seconds": ".1f", "Accuracy": ".2%"}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["GEOVIZ_HOME"] = home
        main()

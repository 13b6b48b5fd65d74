"""What the benchmarks share."""

import platform
import time
from collections.abc import Callable

import torch

from geoviz.cli.output import report
from geoviz.devices import pick_device
from geoviz.views.table import Table

DEVICE = pick_device()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def show(title: str, table: Table) -> None:
    hardware = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{torch.get_num_threads()} threads"
    report(False, {}, f"{title} ({DEVICE.type}, {hardware}, {platform.machine()}, torch {torch.__version__})", table)

"""Peak memory of a certification above the model and the data, each case in a fresh process. Linux only."""

import multiprocessing
import resource
from pathlib import Path

import torch

import geoviz
from benchmarks.certify_speed import NETWORKS
from benchmarks.timing import show
from geoviz.views.table import Cell, Table

CASES = [("lenet5", 10, 10_000), ("lenet5", 10, 200_000), ("lenet5", 10_000, 100), ("lenet", 128, 2000)]
CASES += [("resnet20", 1, 50_000), ("resnet110", 32, 100), ("ResNet-18, 64 px", 128, 50)]


def megabytes_added(name: str, count: int, n: int) -> float:
    build, shape = NETWORKS[name]
    model = build()
    images = torch.rand(count, *shape)
    certify = geoviz.certify
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    certify(model, images, torch.zeros(count), 0.5, n=n, device="cpu")
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 1e6


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows: list[list[Cell]] = [[*case, pool.apply(megabytes_added, case)] for case in CASES]
    show("Peak memory", Table(["Network", "Images", "n", "MB"], rows, {"MB": ".0f"}))


if __name__ == "__main__":
    main()

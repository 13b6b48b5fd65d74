"""How many fewer samples `radii` takes than fixed n = 100,000, and what that costs the table.

Each test digit's vote share is measured once with the real model. Both protocols then run on the same simulated
votes, so that 1,000 digits are affordable. One real run checks the simulation.
"""

import time

import numpy as np
import torch
from scipy.special import ndtri
from torch import nn

import geoviz
from benchmarks.timing import show
from geoviz.smoothing.certificate import Certificate
from geoviz.views.table import Cell, Table

MODELS = ("mnist-gaussian", "mnist-gaussian-sigma1")
PAPER_RADII = [0.25 * step for step in range(12)]


def stand_in(model: nn.Module, sigma: float) -> tuple[nn.Module, torch.Tensor]:
    """A half-space on the line, and a point for each digit that has the digit's share of right votes."""
    test = geoviz.load_dataset().test.limited(1000)
    tally = geoviz.certify(model, test.stored, test.labels, sigma, n=2000).tally
    # Drawn from the posterior, so that unanimous digits don't all sit at one distance.
    shares = np.random.default_rng(0).beta(tally.votes + 0.5, tally.draws - tally.votes + 0.5)
    line = nn.Linear(1, 2, bias=False)
    line.weight.data = torch.tensor([[-1.0], [1.0]])
    return line, torch.tensor(sigma * ndtri(shares) * np.where(tally.chosen == tally.labels, 1, -1))[:, None]


def gains(fixed: Certificate, early: Certificate) -> list[Cell]:
    changes = [100 * (early.accuracy_at(radius) - fixed.accuracy_at(radius)) for radius in early.settings.table_radii()]
    return [float(fixed.samples_used.sum() / early.samples_used.sum()), max(changes, key=abs)]


def main() -> None:
    rows: list[list[Cell]] = []
    for name in MODELS:
        model = geoviz.load_model(name)
        sigma = model.card.sigma
        line, points = stand_in(model, sigma)
        labels = torch.ones(len(points))
        fixed = geoviz.certify(line, points, labels, sigma)
        table = [radius for radius in PAPER_RADII if radius <= fixed.settings.largest_radius]
        one, whole = (geoviz.certify(line, points, labels, sigma, radii=radii) for radii in ([sigma], table))
        rows.append([f"{name}, 1,000 simulated", *gains(fixed, one), *gains(fixed, whole)])
    test = geoviz.load_dataset().test.limited(60)
    results = []
    for radii in (None, [sigma], table):
        started = time.perf_counter()
        results.append(geoviz.certify(model, test.stored, test.labels, sigma, radii=radii))
        print(f"60 real digits, radii {radii}: {time.perf_counter() - started:.1f} s")
    rows.append([f"{name}, 60 real", *gains(results[0], results[1]), *gains(results[0], results[2])])
    columns = ["Model", "r = σ: times fewer", "points", "Table: times fewer", "worst points"]
    show("Early stopping", Table(columns, rows, dict.fromkeys(columns, ".2f")))


if __name__ == "__main__":
    main()

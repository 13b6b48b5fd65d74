"""The Bures distance against the paper's Newton-Schulz iteration, forward and backward, at d = 128."""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.timing import DEVICE, seconds, show
from geoviz.distributional.bures import bures_squared, centred
from geoviz.distributional.head import class_targets
from geoviz.views.table import Cell, Table

SIZE = 128
CLASSES = 10
BATCH = 32
ITERATIONS = 20  # On these singular matrices fewer are far off, and more blow up.


def newton_schulz(clouds: Tensor, roots: Tensor) -> Tensor:
    """The targets' own roots are given, and not timed."""
    covariances = centred(clouds).mT @ centred(clouds)
    eye = torch.eye(SIZE, device=DEVICE)
    inner = roots @ covariances[:, None] @ roots
    norms = torch.linalg.matrix_norm(inner, keepdim=True)
    root = inner / norms
    inverse = eye.expand_as(inner)
    for _ in range(ITERATIONS):
        step = 1.5 * eye - 0.5 * inverse @ root
        root = root @ step
        inverse = step @ inverse
    own, cross = (each.diagonal(dim1=-2, dim2=-1).sum(dim=-1) for each in (covariances, root * norms.sqrt()))
    return own[:, None] + roots.square().sum(dim=(1, 2)) - 2 * cross


def reference(clouds: Tensor, targets: Tensor) -> Tensor:
    spread = centred(clouds.cpu().double())
    targets = targets.cpu().double()
    traces = spread.square().sum(dim=(1, 2))[:, None] + targets.square().sum(dim=(1, 2))
    return traces - 2 * torch.linalg.svdvals(spread[:, None] @ targets.mT).sum(dim=2)


def compared(rows: int, rank: int) -> list[Cell]:
    targets = class_targets(CLASSES, rank, SIZE).to(DEVICE)
    near = torch.randn(BATCH, rows, rank, device=DEVICE) @ targets[torch.arange(BATCH) % CLASSES]
    clouds = (near + 0.05 * torch.randn_like(near)).requires_grad_()
    _, values, axes = torch.linalg.svd(targets, full_matrices=False)
    roots = axes.mT * values[:, None] @ axes
    truth = reference(clouds.detach(), targets)

    def measured(distance: Callable[[Tensor, Tensor], Tensor], to: Tensor) -> tuple[float, float]:
        """Its best time in milliseconds, and its largest relative error."""
        best = min(seconds(lambda: distance(clouds, to).sum().backward()) for _ in range(3))
        error = (distance(clouds.detach(), to).cpu() / truth - 1).abs().max()
        return 1000 * best, float(error)

    their_time, their_error = measured(newton_schulz, roots)
    our_time, our_error = measured(bures_squared, targets)
    return [rows, rank, their_time, our_time, their_time / our_time, their_error, our_error]


def main() -> None:
    torch.manual_seed(0)
    columns = ["Rows", "Rank", "Newton-Schulz, ms", "geoviz, ms", "Times as fast", "Its error", "Our error"]
    formats = dict.fromkeys(columns[2:5], ",.0f") | dict.fromkeys(columns[5:], ".0e")
    rows = [compared(*case) for case in ((64, 32), (256, 3), (1024, 3))]
    show(
        f"{BATCH} clouds to {CLASSES} classes; errors are the largest, relative to float64",
        Table(columns, rows, formats),
    )


if __name__ == "__main__":
    main()

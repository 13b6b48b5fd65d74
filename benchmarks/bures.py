"""The Bures distance against the paper's Newton-Schulz iteration, forward and backward, at d = 128."""

import torch
from torch import Tensor

from benchmarks.timing import DEVICE, seconds, show
from geoviz.distributional.bures import bures_squared, centred
from geoviz.distributional.head import class_targets
from geoviz.views.table import Cell, Table

SIZE, CLASSES, BATCH = 128, 10, 32
ITERATIONS = 20  # On these singular matrices fewer are far off, and more blow up.


def newton_schulz(clouds: Tensor, roots: Tensor) -> Tensor:
    """The targets' own roots are given, and not timed."""
    covariances, eye = centred(clouds).mT @ centred(clouds), torch.eye(SIZE, device=DEVICE)
    inner = roots @ covariances[:, None] @ roots
    norms = torch.linalg.matrix_norm(inner, keepdim=True)
    root, inverse = inner / norms, eye.expand_as(inner)
    for _ in range(ITERATIONS):
        step = 1.5 * eye - 0.5 * inverse @ root
        root, inverse = root @ step, step @ inverse
    own, cross = (each.diagonal(dim1=-2, dim2=-1).sum(dim=-1) for each in (covariances, root * norms.sqrt()))
    return own[:, None] + roots.square().sum(dim=(1, 2)) - 2 * cross


def reference(clouds: Tensor, targets: Tensor) -> Tensor:
    spread, targets = centred(clouds.cpu().double()), targets.cpu().double()
    traces = spread.square().sum(dim=(1, 2))[:, None] + targets.square().sum(dim=(1, 2))
    return traces - 2 * torch.linalg.svdvals(spread[:, None] @ targets.mT).sum(dim=2)


def compared(rows: int, rank: int) -> list[Cell]:
    targets = class_targets(CLASSES, rank, SIZE).to(DEVICE)
    near = torch.randn(BATCH, rows, rank, device=DEVICE) @ targets[torch.arange(BATCH) % CLASSES]
    clouds = (near + 0.05 * torch.randn_like(near)).requires_grad_()
    _, values, axes = torch.linalg.svd(targets, full_matrices=False)
    ways = ((newton_schulz, axes.mT * values[:, None] @ axes), (bures_squared, targets))
    times = [min(seconds(lambda f=f, m=m: f(clouds, m).sum().backward()) for _ in range(3)) for f, m in ways]  # type: ignore[misc]
    truth = reference(clouds.detach(), targets)
    errors = [float((f(clouds.detach(), m).cpu() / truth - 1).abs().max()) for f, m in ways]
    return [rows, rank, *(1000 * each for each in times), times[0] / times[1], *errors]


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

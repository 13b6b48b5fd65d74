"""Diffusion invariance: how far a cloud is from stationary under the Ornstein-Uhlenbeck flow to its Gaussian."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

_TIME = 0.02  # Short enough to be nearly the generator, and long enough to keep the variance finite.


def diffused(rows: Tensor, targets: Tensor, noise: Tensor, time: float) -> Tensor:
    """Mehler's formula: where the flow has carried (..., n, d) rows, for (..., r, d) targets and (..., n, r) noise."""
    return math.exp(-time) * rows + math.sqrt(-math.expm1(-2 * time)) * noise @ targets


def generator_estimate(g: Callable[[Tensor], Tensor], rows: Tensor, targets: Tensor, noise: Tensor) -> Tensor:
    """Lg at each row. An antithetic pair of draws cancels most of the variance."""
    moved = [diffused(rows, targets, draw, _TIME) for draw in (noise, -noise)]
    ahead, mirrored, here = g(torch.stack([*moved, rows]))
    return ((ahead + mirrored) / 2 - here) / _TIME


class Critic(nn.Module):
    """A test function for each class. Small and smooth, since it overfits easily."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(size, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU())
        self.readouts = nn.Parameter(torch.randn(classes, 64) / 16)

    def gap(self, rows: Tensor, labels: Tensor, targets: Tensor, generator: torch.Generator) -> Tensor:
        """2 E[Lg] - E‖∇g‖² over (objects, n, d) rows. Its supremum is 0 at the target, and never under W2²."""
        readouts = self.readouts[labels][:, None]

        def g(points: Tensor) -> Tensor:
            return (self.body(points) * readouts).sum(dim=-1)

        with torch.autocast(rows.device.type, enabled=False):
            rows = rows if rows.requires_grad else rows.detach().requires_grad_()
            noise = torch.randn(*rows.shape[:2], targets.shape[1], generator=generator, device=rows.device)
            (gradient,) = torch.autograd.grad(g(rows).sum(), rows, create_graph=True)
            return 2 * generator_estimate(g, rows, targets[labels], noise).mean() - gradient.square().sum(dim=2).mean()

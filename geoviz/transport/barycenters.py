"""Wasserstein barycenters of several sets: of points with free support, and of histograms on a fixed one."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from geoviz.transport.couplings import assignment


def simplex_grid(corners: int, divisions: int) -> Tensor:
    """Every row of weights that are multiples of 1 / divisions and sum to 1."""
    picks = torch.tensor(list(itertools.combinations_with_replacement(range(corners), divisions)))
    return torch.nn.functional.one_hot(picks, corners).sum(dim=1) / divisions


def aligned(codes: Tensor, guides: Tensor | None = None, rounds: int = 3) -> Tensor:
    """Reorder (sets, rows, d) codes so that weighted means of a row are samples of the sets' barycenters.

    Each set is matched to the equal-weight barycenter, which is then moved, as in Cuturi and Doucet's iteration.
    With `guides`, the matching is done on those.
    """
    points = codes if guides is None else guides
    centre = points[0]
    for _ in range(rounds):
        order = assignment(centre.expand_as(points), points)[:, :, None]
        centre = points.take_along_dim(order, dim=1).mean(dim=0)
    return codes.take_along_dim(order, dim=1)


def debiased_barycenter(
    histograms: Tensor, weights: Tensor, blur: Callable[[Tensor], Tensor], iterations: int = 300, change: float = 1e-5
) -> Tensor:
    """Janati et al.'s Sinkhorn barycenters, the paper's Algorithm 2, for each row of `weights`.

    `histograms` is (sets, ...), in float64, and `blur` applies the symmetric kernel exp(-cost / ε) to the last axes.
    """
    histogram_axes = (1,) * (histograms.dim() - 1)
    weights = weights.to(histograms).view(*weights.shape, *histogram_axes)
    scaling = torch.ones_like(weights * histograms)
    barycenter = debias = torch.ones_like(scaling[:, 0])
    for _ in range(iterations):
        arriving = blur(histograms / blur(scaling))
        previous = barycenter
        barycenter = debias * (weights * arriving.log()).sum(dim=1).exp()
        scaling = barycenter[:, None] / arriving
        debias = (debias * barycenter / blur(debias)).sqrt()
        if (barycenter - previous).abs().flatten(1).sum(dim=1).max() < change:
            break
    return barycenter


def _gaussian_kernel(size: int, eps: float) -> Tensor:
    """Along one axis. The floor keeps distant ink from underflowing."""
    positions = torch.arange(size, dtype=torch.float64)
    return (-((positions[:, None] - positions) ** 2) / eps).exp().clamp(min=1e-60)


def image_barycenters(first: Tensor, second: Tensor, t: Tensor, eps: float = 4.0) -> Tensor:
    """Two CHW images' ink, moved over the pixel grid, at each t. `eps` is in squared pixels."""
    ink = torch.stack([first, second]).cpu().double() + 1e-6
    mass = ink.sum(dim=(2, 3), keepdim=True)
    t = t.double()
    # The kernel factors into one for rows and one for columns.
    rows = _gaussian_kernel(ink.shape[2], eps)
    columns = _gaussian_kernel(ink.shape[3], eps)
    weights = torch.stack([1 - t, t], dim=1)
    shapes = debiased_barycenter(ink / mass, weights, lambda x: rows @ x @ columns, change=1e-3)
    return (shapes * torch.tensordot(weights, mass, dims=1)).clamp(0, 1).float()

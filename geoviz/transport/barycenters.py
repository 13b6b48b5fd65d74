"""Wasserstein barycenters of several sets: of points with free support, and of histograms on a fixed one."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.data.dataset import as_float
from geoviz.transport.clouds import is_point_cloud, matched_points
from geoviz.transport.couplings import assignment
from geoviz.transport.embeddings import Embedding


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


@dataclass(frozen=True, eq=False)
class Barycenters:
    """Matched rows of several sets of inputs. Unless the decoding is plain, a corner is the real input."""

    inputs: Tensor  # (sets, rows, ...)
    codes: Tensor  # (sets, rows, d)
    embedding: Embedding

    @classmethod
    def of(cls, inputs: Tensor, embedding: Embedding) -> "Barycenters":
        """From (sets, rows, ...) inputs in any order."""
        shape = inputs.shape[:2]
        flat = as_float(inputs.flatten(0, 1))
        codes = embedding.encode(flat)
        guides = embedding.guide(flat) if embedding.guide else codes
        rows = aligned(torch.arange(len(flat), device=flat.device).view(*shape, 1), guides.unflatten(0, shape))[:, :, 0]
        inputs, codes = flat[rows], codes[rows]
        if embedding.decoding == "move" and is_point_cloud(embedding.spec):
            inputs = torch.stack([matched_points(inputs[0], clouds) for clouds in inputs])
            codes = embedding.encode(inputs.flatten(0, 1)).unflatten(0, shape)
        return cls(inputs, codes, embedding)

    def __getitem__(self, rows: Tensor | slice) -> "Barycenters":
        return Barycenters(self.inputs[:, rows], self.codes[:, rows], self.embedding)

    def at(self, weights: Tensor) -> Tensor:
        """The samples for (points, sets) weights; shape (points, rows, ...). Patches don't move among several sets."""
        embedding = self.embedding
        weights = weights.to(self.codes)
        codes = torch.tensordot(weights, self.codes, dims=1)
        if embedding.decoding == "plain":
            return embedding.decode(codes.flatten(0, 1)).unflatten(0, codes.shape[:2])
        if embedding.is_linear:
            return embedding.spec.clip(torch.tensordot(weights, self.inputs, dims=1))
        decoded = embedding.decode(self.codes.flatten(0, 1)).view_as(self.inputs)
        samples = [
            embedding.with_residuals(mix, shares.view(-1, 1, 1, 1, 1), self.inputs, decoded)
            for mix, shares in zip(codes, weights, strict=True)
        ]
        return embedding.spec.clip(torch.stack(samples))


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

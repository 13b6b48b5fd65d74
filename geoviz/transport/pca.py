"""Fitting principal components."""

import torch
from torch import Tensor

from geoviz.data.dataset import Split
from geoviz.devices import seeded_globally
from geoviz.transport.embeddings import PCA

_PCA_ROWS = 10_000


def principal_axes(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean, and the `count` leading axes as columns (zero past the points' rank)."""
    mean = points.mean(dim=0)
    centred = (points - mean).cpu()
    if centred.shape[1] <= min(2048, len(centred)):
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)
    else:
        with seeded_globally(0):
            axes = torch.svd_lowrank(centred, q=min(2 * count + 16, *centred.shape), niter=4)[2]
    axes = axes[:, :count]
    # An axis's sign is arbitrary; fix it so that pictures don't flip between machines.
    axes = axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()
    return mean, torch.nn.functional.pad(axes, (0, count - axes.shape[1])).to(points)


def fit_pca(split: Split, latent_size: int) -> PCA:
    pca = PCA(split.spec, latent_size)
    sample = split.limited(split.spec.scaled_count(_PCA_ROWS))
    pca.mean, pca.components = principal_axes(sample.inputs().flatten(1), pca.components.shape[1])
    return pca

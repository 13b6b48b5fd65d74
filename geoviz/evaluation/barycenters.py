"""A model's loss on the barycenters of several classes."""

import torch
from torch import Tensor, nn

from geoviz.evaluation.geodesic import frame_logits
from geoviz.transport.embeddings import Embedding


def barycenter_losses(model: nn.Module, space: Embedding, codes: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """The mean mixed-label loss at each row of `weights`, for aligned (classes, rows, d) codes."""
    mixes = torch.tensordot(weights.to(codes), codes, dims=1)
    frames = space.decode(mixes.flatten(0, 1)).unflatten(0, mixes.shape[:2])
    log_p = frame_logits(model, frames).log_softmax(dim=2)[:, :, classes.cpu()]
    return -(weights.cpu() * log_p.mean(dim=1)).sum(dim=1)

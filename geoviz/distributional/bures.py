"""The Bures distance from clouds of features to low-rank Gaussians, with no matrix square root."""

import math
from typing import Any

import torch
from torch import Tensor

from geoviz.devices import fully_supported

_NOISE_FLOOR = 1e-6  # Singular values this far under the largest are float32's rounding, and have no direction.


class _NuclearNorm(torch.autograd.Function):
    """The sum of singular values of tall matrices, from their small Gram matrices in float64."""

    @staticmethod
    def forward(ctx: Any, tall: Tensor) -> Tensor:
        in_float64 = fully_supported(tall).double()
        # eigh raises on NaN, which the traces still propagate.
        gram = (in_float64.mT @ in_float64).nan_to_num_(0, 0, 0)
        if not ctx.needs_input_grad[0]:
            return torch.linalg.eigvalsh(gram).clamp_(min=0).sqrt_().sum(dim=-1).to(tall)
        squares, axes = torch.linalg.eigh(gram)
        values = squares.clamp_(min=0).sqrt_()
        inverses = values.reciprocal().where(values > _NOISE_FLOOR * values[..., -1:], 0)
        ctx.save_for_backward((in_float64 @ (axes * inverses[..., None, :] @ axes.mT)).to(tall))
        return values.sum(dim=-1).to(tall)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        """The polar factor U Vᵀ, which is bounded whatever the rank."""
        return upstream[..., None, None] * ctx.saved_tensors[0]


def centred(clouds: Tensor) -> Tensor:
    """Scaled so that XᵀX is a cloud's sample covariance."""
    return (clouds - clouds.mean(dim=-2, keepdim=True)) / math.sqrt(clouds.shape[-2] - 1)


def bures_squared(clouds: Tensor, targets: Tensor) -> Tensor:
    """From each (n, d) cloud's covariance to each target's MᵀM; `targets` is (classes, rank, d)."""
    deviations = centred(clouds)
    projected = (deviations @ targets.flatten(0, 1).T).unflatten(2, targets.shape[:2]).transpose(1, 2)
    traces = deviations.square().sum(dim=(1, 2))[:, None] + targets.square().sum(dim=(1, 2))
    return (traces - 2 * _NuclearNorm.apply(projected)).clamp(min=0)


def feature_margin(squared: Tensor) -> Tensor:
    """No change of `centred(cloud)` with a smaller Frobenius norm alters the nearest class. Not an input radius."""
    nearest = squared.topk(2, dim=1, largest=False).values.sqrt()
    return (nearest[:, 1] - nearest[:, 0]) / 2

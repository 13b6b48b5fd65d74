"""How large a network's weights are. AdamW's steps don't depend on that, so a learning rate has to."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from geoviz.errors import UserError

_LARGEST_SCALE = 16


def weight_size(model: nn.Module) -> float:
    """The root mean square of its median weight matrix."""
    sizes = [_root_mean_square(weights) for weights in model.parameters() if weights.squeeze().dim() > 1]
    if not sizes:
        raise UserError("This model has no weights to fine-tune. Give a network that has some.")
    return float(torch.stack(sizes).median())


def parameters_by_scale(model: nn.Module) -> dict[int, list[nn.Parameter]]:
    """By how many times `weight_size` they are: at least 1, and a power of two, so that the groups are few."""
    usual = weight_size(model)
    groups = defaultdict(list)
    for weights in model.parameters():
        size = float(_root_mean_square(weights))
        scale = 2 ** round(math.log2(size / usual)) if 0 < usual < size < math.inf else 1
        groups[min(scale, _LARGEST_SCALE)].append(weights)
    return dict(groups)


def _root_mean_square(weights: Tensor) -> Tensor:
    return weights.detach().float().square().mean().sqrt()

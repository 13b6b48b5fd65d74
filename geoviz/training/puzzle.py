"""PuzzleMix's two searches: which image each block comes from, and where each image's blocks move."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.transport.couplings import cheapest_assignment

# The authors' weights.
LABEL_SMOOTHNESS = 1.2
DATA_SMOOTHNESS = 0.5
PRIOR = 0.2
TRANSPORT_COST = 0.8
_SWEEPS = 4


def to_blocks(images: Tensor, side: int) -> Tensor:
    """Shape (images, side, side, channels, height, width)."""
    return images.unflatten(2, (side, -1)).unflatten(4, (side, -1)).permute(0, 2, 4, 1, 3, 5)


def from_blocks(blocks: Tensor) -> Tensor:
    return blocks.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)


def mask_costs(
    own_saliency: Tensor, other_saliency: Tensor, own: Tensor, other: Tensor, share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The cost of each of the levels 0, ½ and 1 in a block, and of each two levels down and across a seam."""
    side = own_saliency.shape[1]
    levels = own.new_tensor([0, 0.5, 1])
    share = min(max(share, 1e-6), 1 - 1e-6)
    prior = own.new_tensor([share**2, 2 * share * (1 - share), (1 - share) ** 2]).log()
    unary = -own_saliency[..., None].lerp(other_saliency[..., None], levels) - PRIOR * prior / side**2

    def seams(last: Tensor, first: Tensor) -> Tensor:
        """From the edges that meet, each (2 images, ..., channels, length)."""
        jumps = (last[:, None] - first[None]).abs().mean(dim=(-2, -1))
        sources = torch.stack([1 - levels, levels])
        contrast = torch.einsum("ab...,ai,bj->...ij", jumps, sources, sources)
        return LABEL_SMOOTHNESS * ((levels[:, None] - levels) ** 2 + DATA_SMOOTHNESS * contrast) / (16 * side)

    both = torch.stack([own, other])
    down = seams(both[:, :, :-1, :, :, -1], both[:, :, 1:, :, :, 0])
    across = seams(both[:, :, :, :-1, :, :, -1], both[:, :, :, 1:, :, :, 0])
    return unary, down, across


def block_mask(own_saliency: Tensor, other_saliency: Tensor, own: Tensor, other: Tensor, share: float) -> Tensor:
    """The other image's share of each block. Iterated conditional modes on a chessboard find a local minimum."""
    unary, down, across = mask_costs(own_saliency, other_saliency, own, other, share)
    steps = torch.arange(unary.shape[1], device=unary.device)
    levels = unary.argmin(dim=3)
    parity = (steps[:, None] + steps) % 2
    for sweep in range(2 * _SWEEPS):
        chosen = F.one_hot(levels, 3).to(unary)
        costs = unary.clone()
        costs[:, :-1] += (down * chosen[:, 1:, :, None, :]).sum(dim=4)
        costs[:, 1:] += (down * chosen[:, :-1, :, :, None]).sum(dim=3)
        costs[:, :, :-1] += (across * chosen[:, :, 1:, None, :]).sum(dim=4)
        costs[:, :, 1:] += (across * chosen[:, :, :-1, :, None]).sum(dim=3)
        levels = costs.argmin(dim=3).where(parity == sweep % 2, levels)
    return levels / 2


def block_moves(saliency: Tensor, shown: Tensor) -> Tensor:
    """For each place, the block that goes there: salient blocks move a short way to where they will be shown."""
    side = saliency.shape[1]
    steps = torch.arange(side, device=saliency.device) / max(1, side - 1)
    places = torch.cartesian_prod(steps, steps)
    travel = (places[:, None] - places).square().sum(dim=2)
    gain = shown.flatten(1)[:, :, None] * saliency.flatten(1)[:, None, :]
    return cheapest_assignment(TRANSPORT_COST * travel / math.sqrt(len(places)) - gain)

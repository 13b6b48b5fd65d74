"""Batched augmentation on the data's own device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def shift_and_flip(images: Tensor, pixels: int, flip: bool, generator: torch.Generator) -> Tensor:
    """Move each image by up to `pixels` each way, filling with black, and mirror half of them if `flip`."""
    count, _, height, width = images.shape
    device = images.device
    top, left = torch.randint(2 * pixels + 1, (2, count, 1), generator=generator, device=device)
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, generator=generator, device=device) < 0.5, columns.flip(1), columns)
    padded = F.pad(images, (pixels,) * 4).permute(0, 2, 3, 1)
    each = torch.arange(count, device=device)[:, None, None]
    return padded[each, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)

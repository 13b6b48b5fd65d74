"""What a camera does to a picture: shake, missed focus, too little light, wrong white balance, and bad framing."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def motion_blur(images: Tensor, length: float, generator: torch.Generator) -> Tensor:
    """Each image is smeared along a line of this many pixels, in a direction of its own."""
    y, x = _offsets(length / 2)
    angle = math.pi * torch.rand(len(images), 1, 1, 1, generator=generator)
    along = x * angle.cos() + y * angle.sin()
    across = y * angle.cos() - x * angle.sin()
    line = (1 - across.abs()).clamp(min=0) * (length / 2 + 0.5 - along.abs()).clamp(0, 1)
    return _convolved(images, line)


def defocus(images: Tensor, radius: float, generator: torch.Generator) -> Tensor:
    """A lens out of focus spreads each point over a disc."""
    y, x = _offsets(radius)
    disc = (radius + 0.5 - torch.hypot(x, y)).clamp(0, 1)
    return _convolved(images, disc)


def darkness(images: Tensor, factor: float, generator: torch.Generator) -> Tensor:
    """The dark image is stored in bytes, so it also has fewer shades."""
    return (255 * factor * images).round() / 255


def colour_cast(images: Tensor, gain: float, generator: torch.Generator) -> Tensor:
    """Red gains what blue loses, or the other way round."""
    is_warm = torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5
    warmer = torch.tensor([gain, 0, -gain]).view(3, 1, 1)
    return images * (1 + torch.where(is_warm, warmer, -warmer))


def occlusion(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """A grey rectangle of the image's shape covers this share of it, anywhere inside."""
    covered = []
    for side in images.shape[2:]:
        length = max(1, round(side * math.sqrt(share)))
        start = torch.randint(side - length + 1, (len(images), 1), generator=generator)
        positions = torch.arange(side)
        covered.append((positions >= start) & (positions < start + length))
    rows, columns = covered
    return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0.5)


def shift(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """By this share of each side, along one of the diagonals. The edge's pixels fill what comes into view."""
    for axis in (2, 3):
        side = images.shape[axis]
        step = max(1, round(share * side))
        positions = torch.arange(side)
        forwards = images.index_select(axis, (positions - step).clamp(min=0))
        backwards = images.index_select(axis, (positions + step).clamp(max=side - 1))
        images = forwards.where(torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5, backwards)
    return images


def _offsets(radius: float) -> tuple[Tensor, Tensor]:
    """From the centre of a square kernel that holds this radius and a soft edge."""
    reach = math.ceil(radius + 0.5)
    steps = torch.arange(-reach, reach + 1.0)
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    return y, x


def _convolved(images: Tensor, kernels: Tensor) -> Tensor:
    """With square kernels, scaled to sum to 1. By FFT, since those for photographs are dozens of pixels wide."""
    reach = kernels.shape[-1] // 2
    padded = F.pad(images, [reach] * 4, mode="replicate")
    size = padded.shape[2:]
    kernels = kernels / kernels.sum(dim=(-2, -1), keepdim=True)
    product = torch.fft.rfft2(padded) * torch.fft.rfft2(kernels, s=size)
    return torch.fft.irfft2(product, s=size)[..., 2 * reach :, 2 * reach :]

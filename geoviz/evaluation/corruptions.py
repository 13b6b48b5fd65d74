"""Everyday damage to images, at five severities. These are ours, in the style of CIFAR-10-C, and not that data set."""

import io
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

Corruption = Callable[[Tensor, float, torch.Generator], Tensor]


def _gaussian_noise(images: Tensor, sd: float, generator: torch.Generator) -> Tensor:
    return images + sd * torch.randn(images.shape, generator=generator)


def impulse_noise(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    draw = torch.rand(images.shape, generator=generator, device=images.device)
    return images.where(draw >= share, (draw < share / 2).float())


def _blur(images: Tensor, sd: float, generator: torch.Generator) -> Tensor:
    from torchvision.transforms.v2 import functional

    return functional.gaussian_blur(images, [min(7, min(images.shape[2:]) // 2 * 2 - 1)] * 2, [sd] * 2)


def _rotation(images: Tensor, degrees: float, generator: torch.Generator) -> Tensor:
    from torchvision.transforms.v2 import InterpolationMode, functional

    left, right = (functional.rotate(images, angle, InterpolationMode.BILINEAR) for angle in (degrees, -degrees))
    return left.where(torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5, right)


def _contrast(images: Tensor, factor: float, generator: torch.Generator) -> Tensor:
    return images.mean(dim=(2, 3), keepdim=True).lerp(images, factor)


def _pixelation(images: Tensor, scale: float, generator: torch.Generator) -> Tensor:
    return F.interpolate(
        F.adaptive_avg_pool2d(images, (round(scale * images.shape[2]), round(scale * images.shape[3]))),
        images.shape[2:],
    )


def _jpeg(images: Tensor, quality: float, generator: torch.Generator) -> Tensor:
    def compressed(image: Tensor) -> Tensor:
        Image.fromarray(image.squeeze(2).numpy()).save(buffer := io.BytesIO(), "JPEG", quality=int(quality))
        return torch.from_numpy(np.array(Image.open(buffer))).view(image.shape)

    return torch.stack([compressed(each) for each in (255 * images).round().byte().movedim(1, 3)]).movedim(3, 1) / 255


# But for rotation, the strengths are those that Hendrycks and Dietterich chose for CIFAR-10-C.
CORRUPTIONS: dict[str, tuple[Corruption, tuple[float, ...]]] = {
    "Gaussian noise": (_gaussian_noise, (0.04, 0.06, 0.08, 0.09, 0.1)),
    "impulse noise": (impulse_noise, (0.01, 0.02, 0.03, 0.05, 0.07)),
    "blur": (_blur, (0.4, 0.6, 0.7, 0.8, 1.0)),
    "rotation": (_rotation, (5, 10, 20, 30, 45)),
    "low contrast": (_contrast, (0.75, 0.5, 0.4, 0.3, 0.15)),
    "brightness": (lambda images, added, generator: images + added, (0.05, 0.1, 0.15, 0.2, 0.3)),
    "pixelation": (_pixelation, (0.95, 0.9, 0.85, 0.75, 0.65)),
    "JPEG": (_jpeg, (80, 65, 58, 50, 40)),
}


def corrupted(images: Tensor, name: str, severity: int, generator: torch.Generator) -> Tensor:
    """Severity runs from 1 to 5. `generator` is on the CPU."""
    corrupt, strengths = CORRUPTIONS[name]
    return corrupt(images.cpu(), strengths[severity - 1], generator).clamp(0, 1).to(images.device)

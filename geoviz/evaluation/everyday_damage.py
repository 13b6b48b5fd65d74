"""Everyday damage to images, at five severities. These are ours, in the style of CIFAR-10-C and ImageNet-C."""

import io
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from geoviz.evaluation import camera_damage

_CIFAR_SIDE = 32
_IMAGENET_SIDE = 224

Apply = Callable[[Tensor, float, torch.Generator], Tensor]


class Corruption(NamedTuple):
    apply: Apply
    cifar: tuple[float, ...]  # its strengths at 32 pixels
    imagenet: tuple[float, ...]  # and at 224
    in_pixels: bool = False  # Whether the strength is a length, and so keeps growing with the image.
    needs_colour: bool = False

    def strength(self, severity: int, side: int) -> float:
        """Between the two published sizes, it follows the power of the side that meets both."""
        small = self.cifar[severity - 1]
        large = self.imagenet[severity - 1]
        if side <= _CIFAR_SIDE:
            return small
        if side >= _IMAGENET_SIDE:
            return large * side / _IMAGENET_SIDE if self.in_pixels else large
        return small * math.pow(large / small, math.log(side / _CIFAR_SIDE, _IMAGENET_SIDE / _CIFAR_SIDE))


def _at_any_size(apply: Apply, strengths: tuple[float, ...], needs_colour: bool = False) -> Corruption:
    return Corruption(apply, cifar=strengths, imagenet=strengths, needs_colour=needs_colour)


def _gaussian_noise(images: Tensor, sd: float, generator: torch.Generator) -> Tensor:
    return images + sd * torch.randn(images.shape, generator=generator)


def impulse_noise(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    draw = torch.rand(images.shape, generator=generator, device=images.device)
    return images.where(draw >= share, (draw < share / 2).float())


def _blur(images: Tensor, sd: float, generator: torch.Generator) -> Tensor:
    from torchvision.transforms.v2 import functional

    side = min(images.shape[2:])
    if side <= _CIFAR_SIDE:
        width = min(7, side // 2 * 2 - 1)
        return functional.gaussian_blur(images, [width, width], [sd, sd])
    width = 2 * math.ceil(4 * sd) + 1  # ImageNet-C's kernel also ends at 4 sd.
    # One axis at a time, as a square kernel this wide is slow.
    return functional.gaussian_blur(functional.gaussian_blur(images, [width, 1], [sd, sd]), [1, width], [sd, sd])


def _rotation(images: Tensor, degrees: float, generator: torch.Generator) -> Tensor:
    from torchvision.transforms.v2 import InterpolationMode, functional

    left, right = (functional.rotate(images, angle, InterpolationMode.BILINEAR) for angle in (degrees, -degrees))
    return left.where(torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5, right)


def _contrast(images: Tensor, factor: float, generator: torch.Generator) -> Tensor:
    return images.mean(dim=(2, 3), keepdim=True).lerp(images, factor)


def _brightness(images: Tensor, added: float, generator: torch.Generator) -> Tensor:
    return images + added


def _pixelation(images: Tensor, scale: float, generator: torch.Generator) -> Tensor:
    return F.interpolate(
        F.adaptive_avg_pool2d(images, (round(scale * images.shape[2]), round(scale * images.shape[3]))),
        images.shape[2:],
    )


def _jpeg(images: Tensor, quality: float, generator: torch.Generator) -> Tensor:
    def compressed(image: Tensor) -> Tensor:
        buffer = io.BytesIO()
        Image.fromarray(image.squeeze(2).numpy()).save(buffer, "JPEG", quality=round(quality))
        return torch.from_numpy(np.array(Image.open(buffer))).view(image.shape)

    return torch.stack([compressed(each) for each in (255 * images).round().byte().movedim(1, 3)]).movedim(3, 1) / 255


# Down to JPEG, and but for rotation, the strengths are Hendrycks and Dietterich's, from make_cifar_c.py and
# make_imagenet_c.py. So are the radii of defocus at 224 pixels. The rest are ours.
CORRUPTIONS = {
    "Gaussian noise": Corruption(
        _gaussian_noise, cifar=(0.04, 0.06, 0.08, 0.09, 0.1), imagenet=(0.08, 0.12, 0.18, 0.26, 0.38)
    ),
    "impulse noise": Corruption(
        impulse_noise, cifar=(0.01, 0.02, 0.03, 0.05, 0.07), imagenet=(0.03, 0.06, 0.09, 0.17, 0.27)
    ),
    "blur": Corruption(_blur, cifar=(0.4, 0.6, 0.7, 0.8, 1.0), imagenet=(1, 2, 3, 4, 6), in_pixels=True),
    "rotation": _at_any_size(_rotation, (5, 10, 20, 30, 45)),
    "low contrast": Corruption(_contrast, cifar=(0.75, 0.5, 0.4, 0.3, 0.15), imagenet=(0.4, 0.3, 0.2, 0.1, 0.05)),
    "brightness": Corruption(_brightness, cifar=(0.05, 0.1, 0.15, 0.2, 0.3), imagenet=(0.1, 0.2, 0.3, 0.4, 0.5)),
    "pixelation": Corruption(_pixelation, cifar=(0.95, 0.9, 0.85, 0.75, 0.65), imagenet=(0.6, 0.5, 0.4, 0.3, 0.25)),
    "JPEG": Corruption(_jpeg, cifar=(80, 65, 58, 50, 40), imagenet=(25, 18, 15, 10, 7)),
    "motion blur": Corruption(
        camera_damage.motion_blur, cifar=(2, 3, 4, 5, 7), imagenet=(7, 11, 17, 25, 35), in_pixels=True
    ),
    "defocus": Corruption(
        camera_damage.defocus, cifar=(0.75, 1, 1.25, 1.5, 2), imagenet=(3, 4, 6, 8, 10), in_pixels=True
    ),
    "darkness": _at_any_size(camera_damage.darkness, (0.5, 0.35, 0.2, 0.1, 0.05)),
    "colour cast": _at_any_size(camera_damage.colour_cast, (0.1, 0.2, 0.3, 0.45, 0.6), needs_colour=True),
    "occlusion": _at_any_size(camera_damage.occlusion, (0.04, 0.08, 0.16, 0.25, 0.36)),
    "shift": _at_any_size(camera_damage.shift, (0.03, 0.06, 0.1, 0.15, 0.22)),
}


def kinds_for(channels: int) -> list[str]:
    return [name for name, corruption in CORRUPTIONS.items() if channels == 3 or not corruption.needs_colour]


def corrupted(images: Tensor, name: str, severity: int, generator: torch.Generator) -> Tensor:
    """Severity runs from 1 to 5, and its strength goes by the images' shorter side. `generator` is on the CPU."""
    corruption = CORRUPTIONS[name]
    strength = corruption.strength(severity, min(images.shape[2:]))
    return corruption.apply(images.cpu(), strength, generator).clamp(0, 1).to(images.device)

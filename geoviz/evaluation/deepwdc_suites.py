"""DeepWDC's severe perturbations of images and point clouds. The paper gives no magnitudes, so these are ours."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.evaluation.everyday_damage import impulse_noise
from geoviz.settings import Record


class Perturbation(Record):
    """The most of each change. An object gets a random amount up to that, either way."""

    kind: Literal["image", "cloud"]
    degrees: float = 0  # A cloud turns about a random axis, and at 180 every rotation is equally likely.
    scale: float = 0  # an image by 1 ± this; each axis of a cloud by a factor of up to 1 + this
    shear: float = 0  # degrees
    crop: float = 0  # share of the side that is cut away
    impulse: float = 0  # share of the pixels
    points: int | None = None  # that are kept
    jitter: float = 0
    shift: float = 0

    def at(self, severity: float) -> "Perturbation":
        amounts = self.model_dump(exclude={"kind", "points"})
        return self.model_copy(update={name: severity * amount for name, amount in amounts.items()})

    @property
    def grows(self) -> bool:
        """Whether severity changes anything."""
        return self.at(0) != self

    def __call__(self, inputs: Tensor, generator: torch.Generator, exactly: bool = False) -> Tensor:
        """`exactly` gives every object the full amounts."""
        signs = torch.rand(9, len(inputs), generator=generator, device=inputs.device) * 2 - 1
        apply = self._images if self.kind == "image" else self._clouds
        return apply(inputs, torch.ones_like(signs) if exactly else signs, generator, exactly)

    def _images(self, images: Tensor, draws: Tensor, generator: torch.Generator, exactly: bool) -> Tensor:
        if self.degrees or self.scale or self.shear or self.crop:
            angle = math.radians(self.degrees) * draws[0]
            slant = (math.radians(self.shear) * draws[1]).tan()
            cos = angle.cos()
            sin = angle.sin()
            zoom = (1 - self.crop) / (1 + self.scale * draws[2])
            linear = torch.stack([cos, cos * slant - sin, sin, sin * slant + cos], dim=1).view(-1, 2, 2)
            # The grid runs from -1 to 1 along both sides, which would skew a turned oblong.
            aspect = images.shape[2] / images.shape[3]
            linear = linear * zoom[:, None, None] * images.new_tensor([[1, aspect], [1 / aspect, 1]])
            off_centre = 0.0 if exactly else self.crop
            theta = torch.cat([linear, off_centre * draws[3:5].T[:, :, None]], dim=2)
            grid = F.affine_grid(theta, list(images.shape), align_corners=False)
            images = F.grid_sample(images, grid, align_corners=False)
        return impulse_noise(images, self.impulse, generator) if self.impulse else images

    def _clouds(self, clouds: Tensor, draws: Tensor, generator: torch.Generator, exactly: bool) -> Tensor:
        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=clouds.device)

        if self.points and self.points < clouds.shape[1]:
            kept = normal(*clouds.shape[:2]).topk(self.points, dim=1, sorted=False).indices
            clouds = clouds.take_along_dim(kept[:, :, None], dim=1)
        stretch = draws[:3].T * clouds.new_tensor([1, -1, 0]) if exactly else draws[:3].T
        clouds = clouds * (1 + self.scale) ** stretch[:, None]
        if self.degrees:
            quaternion = normal(len(clouds), 4)  # Its direction is a uniformly random rotation.
            turn = 2 * torch.atan2(quaternion[:, 1:].norm(dim=1), quaternion[:, 0].abs())
            angle = self.degrees / 180 * (torch.full_like(turn, math.pi) if exactly else turn)
            axis = F.normalize(quaternion[:, 1:], dim=1)[:, None].expand_as(clouds)
            cos, sin = angle.cos()[:, None, None], angle.sin()[:, None, None]
            along = axis * (axis * clouds).sum(dim=2, keepdim=True)
            clouds = along + cos * (clouds - along) + sin * torch.linalg.cross(axis, clouds)
        return clouds + self.shift * draws[3:6].T[:, None] + self.jitter * normal(*clouds.shape)


_AFFINE = {"kind": "image", "scale": 0.3, "shear": 15, "impulse": 0.05}
_SCALED = {"kind": "cloud", "points": 256, "scale": 0.5}
SUITES = {
    "impulse": Perturbation(kind="image", impulse=0.05),
    "affine": Perturbation.model_validate(_AFFINE | {"degrees": 30}),
    "affine2": Perturbation.model_validate(_AFFINE | {"degrees": 90}),
    "crop": Perturbation(kind="image", degrees=90, crop=0.2),
    "crop2": Perturbation(kind="image", degrees=90, crop=0.4),
    "sample": Perturbation(kind="cloud", points=256),
    "jitter": Perturbation.model_validate(_SCALED | {"jitter": 0.02}),
    "shift": Perturbation.model_validate(_SCALED | {"jitter": 0.02, "shift": 0.1}),
    "jitter2": Perturbation.model_validate(_SCALED | {"jitter": 0.05}),
    "jitter3": Perturbation.model_validate(_SCALED | {"jitter": 0.1}),
    "rotate": Perturbation.model_validate(_SCALED | {"jitter": 0.1, "degrees": 180}),
}


def suites_for(spec: InputSpec) -> list[str]:
    fits = spec.kind != "cloud" or spec.shape[1] == 3
    return [name for name, suite in SUITES.items() if suite.kind == spec.kind and fits]


def suite_for(name: str, spec: InputSpec) -> Perturbation | None:
    if name != "none" and name not in suites_for(spec):
        choices = ", ".join(["none", *suites_for(spec)])
        raise UserError(f"The perturbation {name} is not for inputs of shape {spec.shape}. Choose from: {choices}.")
    return SUITES.get(name)

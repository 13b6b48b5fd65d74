"""How a photograph is resized and cropped for one model."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from geoviz.data.image_fit import Fit
from geoviz.errors import UserError
from geoviz.settings import Record

LARGEST_SIDE = 2048
Side = Annotated[int, Field(ge=1, le=LARGEST_SIDE)]
_MOST_PIXELS = 100_000_000  # after the resize, which a thin strip could otherwise blow up


class ImageTransform(Record):
    """It gives the same pixels as the transform of the model's owner. The mean and std stay inside the model.

    The photograph is resized to `resize`, by default the model's own size, and then its centre is taken. A crop
    covers that size, a pad fits within it, and a stretch has exactly that size.
    """

    height: Side
    width: Side
    channels: Literal[1, 3] = 3
    fit: Fit = "crop"
    resize: Side | tuple[Side, Side] | None = None  # For a crop, one number is the shorter side.
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"] = "bilinear"
    fill: tuple[int, ...] = (0,)  # the colour of any padding
    # torchvision and timm resize with Pillow. transformers resizes tensors, and rounds the crop's corner down.
    convention: Literal["pillow", "transformers"] = "pillow"

    def __call__(self, image: Image.Image) -> NDArray[np.uint8]:
        """Pixels of shape (height, width, channels)."""
        mode = "L" if self.channels == 1 else "RGB"
        if image.mode != mode:  # Converting always copies, which is dear for twelve megapixels.
            image = image.convert(mode)
        height, width = self.resized_size(image.height, image.width)
        if height * width > _MOST_PIXELS:
            raise UserError(
                f"An image of {image.width:,}×{image.height:,} is too thin a strip to resize. Crop it first."
            )
        resized = self._resized(image, height, width)
        top, left = self.corner(height, width)
        canvas = Image.new(image.mode, (self.width, self.height), (self.fill * 3)[: self.channels])
        canvas.paste(resized, (-left, -top))
        return np.atleast_3d(np.asarray(canvas))

    def resized_size(self, height: int, width: int) -> tuple[int, int]:
        """Of a photograph of this size, before its centre is taken."""
        if self.fit == "crop" and not isinstance(self.resize, tuple):
            shorter = self.resize or max(self.height, self.width)
            longer = int(shorter * max(height, width) / min(height, width))
            return (longer, shorter) if width <= height else (shorter, longer)
        target = (
            self.resize if isinstance(self.resize, tuple) else (self.resize or self.height, self.resize or self.width)
        )
        if self.fit == "stretch":
            return target
        ratios = (height / target[0], width / target[1])
        ratio = min(ratios) if self.fit == "crop" else max(ratios)
        return max(1, round(height / ratio)), max(1, round(width / ratio))

    def corner(self, height: int, width: int) -> tuple[int, int]:
        """The centre's top and left in a resized image of this size; negative where it is padded."""
        return self._margin(height - self.height), self._margin(width - self.width)

    def _margin(self, excess: int) -> int:
        if excess < 0 or self.convention == "transformers":
            return int(excess / 2)
        return round(excess / 2)

    def _resized(self, image: Image.Image, height: int, width: int) -> Image.Image:
        if self.convention == "pillow":
            return image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        from torchvision.transforms.v2 import InterpolationMode, functional

        mode: Any = InterpolationMode("nearest-exact" if self.interpolation == "nearest" else self.interpolation)
        pixels = functional.resize(functional.pil_to_tensor(image).contiguous(), [height, width], mode, antialias=True)
        resized: Image.Image = functional.to_pil_image(pixels)
        return resized

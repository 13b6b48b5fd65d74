"""How a photograph is resized and cropped for one model."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geoviz.settings import Record

Fit = Literal["crop", "stretch", "pad"]


class ImageTransform(Record):
    """It gives the same pixels as the transform of the model's owner. The mean and std stay inside the model."""

    height: int
    width: int
    channels: Literal[1, 3] = 3
    fit: Fit = "crop"
    resize: int | None = None  # For a crop, the shorter side before it; by default the least that covers it.
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"] = "bilinear"

    def __call__(self, image: Image.Image) -> NDArray[np.uint8]:
        """Pixels of shape (height, width, channels)."""
        from torchvision.transforms import InterpolationMode, functional

        image = image.convert("L" if self.channels == 1 else "RGB")
        mode = InterpolationMode(self.interpolation)
        if self.fit == "stretch":
            image = functional.resize(image, [self.height, self.width], mode)
        elif self.fit == "crop":
            image = functional.resize(image, self.resize or max(self.height, self.width), mode)
        else:
            scale = min(self.height / image.height, self.width / image.width)
            sides = [max(1, round(scale * side)) for side in (image.height, image.width)]
            image = functional.resize(image, sides, mode)
        return np.atleast_3d(np.asarray(functional.center_crop(image, [self.height, self.width])))

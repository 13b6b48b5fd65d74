"""One image file as a model's input."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from geoviz.data.files import depth, images
from geoviz.data.files.images import Traits
from geoviz.data.files.listing import File
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError


@dataclass(frozen=True)
class Decoder:
    """Without a transform, images are cropped about the centre and scaled to `shape`, as `read_images` does it."""

    shape: tuple[int, ...]  # CHW
    transform: ImageTransform | None = None
    whites: tuple[tuple[str, int], ...] = ()  # of the set's deep grey images, by their kind
    dark_ink: bool = False  # whether the set is of dark ink on a transparent ground

    def __call__(self, file: File) -> NDArray[np.uint8]:
        """Pixels of shape (height, width, channels)."""
        image, traits = images.opened(file, in_full=self.transform is not None)
        if traits.deep_grey:
            image = self._in_eight_bits(image, traits)
        if self.transform:
            return self._transformed(image, traits, self.transform)
        channels, height, width = self.shape
        pixels = images.fitted(images.flattened(image, traits, self.dark_ink), (width, height))
        return np.asarray(Image.fromarray(pixels).convert("L"))[..., None] if channels == 1 else pixels

    def _transformed(self, image: Image.Image, traits: Traits, transform: ImageTransform) -> NDArray[np.uint8]:
        if traits.has_alpha:
            image = image.convert("RGBA")
            *colours, alpha = image.getextrema()
            # A transform drops the alpha channel, which here would leave nothing.
            if all(low == high for low, high in colours) and alpha[0] < alpha[1]:  # type: ignore[index,misc]
                image = images.flattened(image, traits)
        try:
            return transform(image)
        except UserError as error:
            raise UserError(f"'{traits.name}': {error}") from None

    def _in_eight_bits(self, image: Image.Image, traits: Traits) -> Image.Image:
        values = np.asarray(image)
        peak = depth.brightest_value(values, traits.name)
        white = dict(self.whites).get(traits.deep_grey)
        if white is None:
            white, notes = depth.white_of({traits.name: peak})
            warnings.warn(f"{traits.name}: {notes[0]}", stacklevel=1)
        return Image.fromarray(depth.as_bytes(values, white))


def image_input(content: bytes, name: str, shape: tuple[int, ...], transform: ImageTransform | None = None) -> Tensor:
    """One picture as a model's input of this CHW shape."""
    file = File.holding(name, content)
    whites, _ = images.whites_of([file])
    if transform is None:
        images.read_images([file], (shape[2], shape[1]))  # It refuses what would come out black.
    return torch.tensor(Decoder(shape, transform, whites, dark_ink=True)(file)).movedim(2, 0) / 255

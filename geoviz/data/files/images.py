"""Image files as RGB bytes of one size, with a note on whatever had to change."""

import io
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from geoviz.data.files import depth
from geoviz.data.files.arrays import check_size
from geoviz.data.files.listing import File
from geoviz.errors import UserError
from geoviz.wording import counted, listed

LARGEST_SIDE = 224
# Not every format that Pillow knows: some, such as EPS, are programs. TGA has no signature, so it is tried last.
_FORMATS = {
    "PNG": (".png", ".apng"),
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm", ".pfm"),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2", ".j2k", ".jpx"),
    "QOI": (".qoi",),
    "PCX": (".pcx",),
    "TGA": (".tga",),
}
SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
_DARK = 64  # of 255
Size = tuple[int, int]  # width and height


@dataclass(slots=True)
class _Traits:
    """What one image needs, or loses, on its way to RGB bytes."""

    name: str
    size: Size
    has_more_frames: bool
    is_deep_colour: bool  # 16 bits a channel, of which Pillow keeps the upper 8
    deep_grey: str = ""  # "integer" or "float", if it is grey with more than 8 bits
    peak: float = 0  # its brightest value, if it is deep
    is_transparent: bool = False
    is_dark_ink: bool = False  # It would vanish on black: its shape lies only in its alpha channel.


def commonest_size(parts: list[list[File]]) -> Size:
    """The commonest size in a sample of each part, shrunk to at most LARGEST_SIDE."""
    sample = [file for part in parts for file in part[:: max(1, len(part) // 50)]]
    width, height = Counter(_opened(file)[0].size for file in sample).most_common(1)[0][0]
    scale = min(1, LARGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def read_images(files: list[File], size: Size) -> tuple[NDArray[np.uint8], list[str]]:
    """An NHWC array and notes."""
    width, height = size
    check_size(len(files) * height * width * 3)
    pixels = np.empty((len(files), height, width, 3), np.uint8)

    def read(index: int) -> _Traits:
        image, traits = _opened(files[index])
        if traits.deep_grey:  # It is converted below, once the whole set's white is known.
            traits.peak = depth.brightest_value(np.asarray(image), traits.name)
            return traits
        pixels[index] = _fitted(_flattened(image, traits), size)
        if traits.is_deep_colour:
            traits.peak = float(pixels[index].max())
        return traits

    # Threads pay only where decoding outweighs the interpreter.
    with ThreadPoolExecutor(None if width * height > 20_000 else 1) as pool:
        images = list(pool.map(read, range(len(files))))
    notes = _deep_colour_notes(images) + _transparency_notes(images) + _cropping_notes(images, size)
    for kind in ("integer", "float"):
        if deep := [index for index, traits in enumerate(images) if traits.deep_grey == kind]:
            white, scale_notes = depth.white_of({images[index].name: images[index].peak for index in deep})
            notes += scale_notes
            for index in deep:
                grey = depth.as_bytes(np.asarray(_opened(files[index])[0]), white)
                pixels[index] = _fitted(Image.fromarray(grey), size)
    return pixels, notes


def image_input(content: bytes, name: str, shape: tuple[int, ...]) -> Tensor:
    """One picture as a model's input of this CHW shape."""
    channels, height, width = shape
    pixels, _ = read_images([File(PurePosixPath(name), lambda: content)], (width, height))
    image = Image.fromarray(pixels[0]).convert("L" if channels == 1 else "RGB")
    return torch.tensor(np.atleast_3d(np.asarray(image))).movedim(2, 0) / 255


def _opened(file: File) -> tuple[Image.Image, _Traits]:
    """Turned upright, and decoded no larger than is needed."""
    content = file.read()
    try:
        image = Image.open(io.BytesIO(content), formats=list(_FORMATS))
        traits = _Traits(
            name=str(file.path),
            size=image.size,
            # The further frames of a camera's JPEG are previews.
            has_more_frames=getattr(image, "is_animated", False) and image.format != "MPO",
            is_deep_colour=image.mode.startswith("RGB") and bool(re.search(";16[BLN]", str(image.tile))),
        )
        image.draft(None, (2 * LARGEST_SIDE, 2 * LARGEST_SIDE))
        upright = ImageOps.exif_transpose(image)
    except Exception:  # Each of Pillow's decoders fails in its own way.
        raise UserError(
            f"'{file.path}' is not a whole image, or is of a kind that can't be read, such as colour in floats. "
            "Remove it, or save it as a PNG."
        ) from None
    if upright.size == image.size[::-1]:
        traits.size = traits.size[::-1]
    if upright.mode == "F":
        traits.deep_grey = "float"
    elif upright.mode.startswith("I"):
        traits.deep_grey = "integer"
    return upright, traits


def _flattened(image: Image.Image, traits: _Traits) -> Image.Image:
    """On black, since what is transparent may hide any colour. Dark ink is turned white. Fills in `traits`."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    channels = np.asarray(image)
    alpha = channels[..., 3]
    is_dark = channels[..., :3].max(axis=2) < _DARK
    traits.is_transparent = bool(alpha.min() < 255 and alpha.max() > 0)
    traits.is_dark_ink = bool(alpha.min() < alpha.max() / 2 and alpha[is_dark].sum() > 0.9 * alpha.sum())
    if traits.is_dark_ink:
        return image.getchannel("A")
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)


def _fitted(image: Image.Image, size: Size) -> NDArray[np.uint8]:
    """RGB of this size, cropped about the centre rather than stretched."""
    image = image.convert("RGB")
    return np.asarray(image if image.size == size else ImageOps.fit(image, size, Image.Resampling.BILINEAR))


def _deep_colour_notes(images: list[_Traits]) -> list[str]:
    deep = [image for image in images if image.is_deep_colour]
    if not deep:
        return []
    if max(image.peak for image in deep) < _DARK:
        raise UserError(
            f"Its 16-bit colour images, such as '{deep[0].name}', use only their lower bits, and would be nearly "
            f"black. {depth.REMEDY}"
        )
    return [f"Read {counted(len(deep), 'colour image')} of 16 bits with 65,535 as white."]


def _transparency_notes(images: list[_Traits]) -> list[str]:
    transparent = [image.name for image in images if image.is_transparent]
    ink = [image.name for image in images if image.is_dark_ink]
    if not transparent:
        return []
    if not ink:
        return [f"What is transparent became black in {counted(len(transparent), 'image')}: {listed(transparent)}."]
    if len(ink) < len(transparent):
        raise UserError(
            f"Some of its transparent images are dark, and would vanish on the black that the others get: "
            f"{listed(ink)}. Save the images on the background that the model expects."
        )
    return [f"Read {counted(len(ink), 'image')} of dark ink on a transparent ground as white ink on black."]


def _cropping_notes(images: list[_Traits], size: Size) -> list[str]:
    notes = []
    if resized := [image.name for image in images if image.size != size]:
        notes.append(
            f"Cropped about the centre and scaled {len(resized):,} of {counted(len(images), 'image')} "
            f"to {size[0]}×{size[1]} pixels: {listed(resized)}."
        )
    if several := [image.name for image in images if image.has_more_frames]:
        notes.append(f"Read only the first frame or page of {counted(len(several), 'file')}: {listed(several)}.")
    return notes

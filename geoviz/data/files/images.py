"""Image files as RGB bytes of one size, with a note on whatever had to change."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from PIL.ImageFile import ImageFile

from geoviz.data.files import depth
from geoviz.data.files.arrays import check_size
from geoviz.data.files.image_formats import FORMATS
from geoviz.data.files.listing import File
from geoviz.errors import UserError
from geoviz.wording import counted, listed

LARGEST_SIDE = 224
_MOST_THREADS = 16
_PIXELS_AT_ONCE = 30_000_000
DARK = 64  # of 255
Size = tuple[int, int]  # width and height


@dataclass(slots=True)
class Traits:
    """What one image needs, or loses, on its way to RGB bytes."""

    name: str
    size: Size
    has_more_frames: bool
    is_deep_colour: bool  # 16 bits a channel, of which Pillow keeps the upper 8
    is_turned: bool  # by its EXIF rotation
    has_colours: bool  # or at least room for them
    has_alpha: bool
    deep_grey: str = ""  # "integer" or "float", if it is grey with more than 8 bits
    peak: float = 0  # its brightest value, if it is deep
    is_transparent: bool = False
    is_dark_ink: bool = False  # It would vanish on black: its shape lies only in its alpha channel.


def threads_for(pixels: int) -> int:
    """For images of this size. Threads pay only where decoding outweighs the interpreter, and each holds an image."""
    if pixels <= 20_000:
        return 1
    return max(1, min(os.cpu_count() or 1, _MOST_THREADS, _PIXELS_AT_ONCE // pixels))


def read_images(files: list[File], size: Size) -> tuple[NDArray[np.uint8], list[str]]:
    """An NHWC array and notes."""
    width, height = size
    check_size(len(files) * height * width * 3)
    pixels = np.empty((len(files), height, width, 3), np.uint8)

    def read(index: int) -> Traits:
        image, traits = opened(files[index])
        if traits.deep_grey:  # It is converted below, once the whole set's white is known.
            return traits
        pixels[index] = fitted(flattened(image, traits), size)
        if traits.is_deep_colour:
            traits.peak = float(pixels[index].max())
        return traits

    with ThreadPoolExecutor(threads_for(width * height)) as pool:
        images = list(pool.map(read, range(len(files))))
    notes = (
        _deep_colour_notes(images) + _transparency_notes(images) + _cropping_notes(images, size) + _frame_notes(images)
    )
    deep = [index for index, traits in enumerate(images) if traits.deep_grey]
    whites, scale_notes = whites_of([files[index] for index in deep])
    for index in deep:
        grey = depth.as_bytes(np.asarray(opened(files[index])[0]), dict(whites)[images[index].deep_grey])
        pixels[index] = fitted(Image.fromarray(grey), size)
    return pixels, notes + scale_notes


def whites_of(files: list[File]) -> tuple[tuple[tuple[str, int], ...], list[str]]:
    """The white of each kind of deep grey image among these, and notes. Every such image is decoded."""
    peaks: dict[str, dict[str, float]] = defaultdict(dict)
    for file in files:
        if kind := header_of(file).deep_grey:
            peaks[kind][file.name] = depth.brightest_value(np.asarray(opened(file)[0]), file.name)
    whites = []
    notes = []
    for kind, peaks_by_name in peaks.items():
        white, scale_notes = depth.white_of(peaks_by_name)
        whites.append((kind, white))
        notes += scale_notes
    return tuple(whites), notes


@contextmanager
def _reading(file: File) -> Iterator[tuple[ImageFile, Traits]]:
    """Only its header has been read."""
    with file.open() as stream:
        try:
            image = Image.open(stream, formats=list(FORMATS))
            yield image, _traits_of(image, file.name)
        except Exception:  # Each of Pillow's decoders fails in its own way.
            raise UserError(
                f"'{file.name}' is not a whole image, or is of a kind that can't be read, such as colour in floats. "
                "Remove it, or save it as a PNG."
            ) from None


def _traits_of(image: ImageFile, name: str) -> Traits:
    # A PNG's own getexif decodes the whole image.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    is_on_its_side = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # Pillow reports a TIFF's upright size.
    traits = Traits(
        name=name,
        size=(image.height, image.width) if is_on_its_side else image.size,
        # The further frames of a camera's JPEG are previews.
        has_more_frames=getattr(image, "is_animated", False) and image.format != "MPO",
        is_deep_colour=image.mode.startswith("RGB") and bool(re.search(";16[BLN]", str(image.tile))),
        is_turned=orientation in range(2, 9),
        has_colours=Image.getmodebase(image.mode) != "L",
        has_alpha=image.has_transparency_data,
    )
    if image.mode == "F":
        traits.deep_grey = "float"
    elif image.mode.startswith("I"):
        traits.deep_grey = "integer"
    return traits


def header_of(file: File) -> Traits:
    with _reading(file) as (_, traits):
        return traits


def opened(file: File, *, in_full: bool = False) -> tuple[Image.Image, Traits]:
    """Turned upright. Unless it is wanted in full, a large JPEG is decoded at a fraction of its size."""
    with _reading(file) as (image, traits):
        if not in_full:
            image.draft(None, (2 * LARGEST_SIDE, 2 * LARGEST_SIDE))
        ImageOps.exif_transpose(image, in_place=True)
        return image, traits


def flattened(image: Image.Image, traits: Traits, whiten_ink: bool = True) -> Image.Image:
    """On black, since what is transparent may hide any colour. Dark ink is turned white. Fills in `traits`."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    channels = np.asarray(image)
    alpha = channels[..., 3]
    is_dark = channels[..., :3].max(axis=2) < DARK
    traits.is_transparent = bool(alpha.min() < 255 and alpha.max() > 0)
    traits.is_dark_ink = bool(alpha.min() < alpha.max() / 2 and alpha[is_dark].sum() > 0.9 * alpha.sum())
    if traits.is_dark_ink and whiten_ink:
        return image.getchannel("A")
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)


def fitted(image: Image.Image, size: Size) -> NDArray[np.uint8]:
    """RGB of this size, cropped about the centre rather than stretched."""
    image = image.convert("RGB")
    return np.asarray(image if image.size == size else ImageOps.fit(image, size, Image.Resampling.BILINEAR))


def check_deep_colour(deep: list[Traits]) -> None:
    if deep and max(image.peak for image in deep) < DARK:
        raise UserError(
            f"Its 16-bit colour images, such as '{deep[0].name}', use only their lower bits, and would be nearly "
            f"black. {depth.REMEDY}"
        )


def _deep_colour_notes(images: list[Traits]) -> list[str]:
    deep = [image for image in images if image.is_deep_colour]
    check_deep_colour(deep)
    return [f"Read {counted(len(deep), 'colour image')} of 16 bits with 65,535 as white."] if deep else []


def _transparency_notes(images: list[Traits]) -> list[str]:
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


def _cropping_notes(images: list[Traits], size: Size) -> list[str]:
    resized = [image.name for image in images if image.size != size]
    if not resized:
        return []
    return [
        f"Cropped about the centre and scaled {len(resized):,} of {counted(len(images), 'image')} "
        f"to {size[0]}×{size[1]} pixels: {listed(resized)}."
    ]


def _frame_notes(images: list[Traits]) -> list[str]:
    several = [image.name for image in images if image.has_more_frames]
    if not several:
        return []
    return [f"Read only the first frame or page of {counted(len(several), 'file')}: {listed(several)}."]

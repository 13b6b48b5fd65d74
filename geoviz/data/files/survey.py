"""What a sample of a folder's image files says about all of them. Headers tell most of it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from geoviz.data.files import images
from geoviz.data.files.decoder import Decoder
from geoviz.data.files.images import LARGEST_SIDE, Size, Traits
from geoviz.data.files.listing import File
from geoviz.wording import listed

_SAMPLE_SIZE = 50  # of each part, at least
_CHEAP_PIXELS = 1_000_000  # A larger image is not decoded only to learn what it is like.
_FEW_FILES = 2000
_FEW_PIXELS = 20_000_000


@dataclass(frozen=True)
class Survey:
    decoder: Decoder  # for a model that has no transform
    are_photographs: bool  # They are of several sizes, or large.
    is_small: bool  # Reading every file takes a moment.
    mean_pixels: float
    threads: int
    scale_notes: tuple[str, ...]
    headers: tuple[Traits, ...]

    def notes_on(self, decoder: Decoder) -> list[str]:
        """What decoding does to these images. The names are those in the sample."""
        notes = list(self.scale_notes)
        if several := [header.name for header in self.headers if header.has_more_frames]:
            notes.append(f"Only the first frame or page is read of files such as {listed(several)}.")
        with_alpha = [header.name for header in self.headers if header.has_alpha]
        if decoder.transform:
            if with_alpha:
                notes.append(
                    f"The alpha channel is dropped, as in torchvision, from files such as {listed(with_alpha)}."
                )
            if turned := [header.name for header in self.headers if header.is_turned]:
                notes.append(
                    f"Files such as {listed(turned)} are turned upright by their EXIF rotation, which torchvision's "
                    "and timm's own loaders ignore."
                )
            return notes
        if decoder.dark_ink:
            notes.append(f"Dark ink on a transparent ground is read as white on black, as in {listed(with_alpha)}.")
        elif with_alpha:
            notes.append(f"What is transparent becomes black, in files such as {listed(with_alpha)}.")
        channels, height, width = decoder.shape
        target = f"{width}×{height} {'grey' if channels == 1 else 'colour'} pixels"
        if self.are_photographs:
            return [*notes, f"The images are cropped about the centre and scaled to {target}."]
        return [*notes, f"A sample of its images has {target}. Any other is cropped and scaled to that."]


def survey_of(parts: list[list[File]]) -> Survey:
    files = [file for part in parts for file in part]
    sample = [file for part in parts for file in part[:: max(1, len(part) // _SAMPLE_SIZE)]]
    headers = [images.header_of(file) for file in sample]
    sizes = Counter(header.size for header in headers)
    commonest = sizes.most_common(1)[0][0]
    width, height = _shrunk(commonest)
    pixel_counts = [_pixel_count(header) for header in headers]
    mean_pixels = float(np.mean(pixel_counts))
    has_deep_grey = any(header.deep_grey for header in headers)
    whites, scale_notes = images.whites_of(files if has_deep_grey else [])
    is_grey = all(map(_is_grey, sample, headers))
    decoder = Decoder(
        shape=(1 if is_grey else 3, height, width),
        whites=whites,
        dark_ink=_is_dark_ink(sample, headers),
    )
    return Survey(
        decoder=decoder,
        are_photographs=len(sizes) > 1 or max(commonest) > LARGEST_SIDE,
        is_small=len(files) <= _FEW_FILES and len(files) * mean_pixels <= _FEW_PIXELS,
        mean_pixels=mean_pixels,
        threads=images.threads_for(max(pixel_counts)),
        scale_notes=(*scale_notes, *_deep_colour_notes(sample, headers)),
        headers=tuple(headers),
    )


def _pixel_count(header: Traits) -> int:
    return header.size[0] * header.size[1]


def _shrunk(size: Size) -> Size:
    width, height = size
    scale = min(1, LARGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _is_grey(file: File, header: Traits) -> bool:
    if not header.has_colours:
        return True
    if _pixel_count(header) > _CHEAP_PIXELS:
        return False
    pixels = np.asarray(images.flattened(*images.opened(file)).convert("RGB"))
    return bool((pixels == pixels[..., :1]).all())


def _is_dark_ink(sample: list[File], headers: list[Traits]) -> bool:
    """Whether every transparent image would vanish on black."""
    transparent = []
    for file, header in zip(sample, headers, strict=True):
        if header.has_alpha and _pixel_count(header) <= _CHEAP_PIXELS:
            image, traits = images.opened(file)
            images.flattened(image, traits)
            if traits.is_transparent:
                transparent.append(traits)
    return bool(transparent) and all(traits.is_dark_ink for traits in transparent)


def _deep_colour_notes(sample: list[File], headers: list[Traits]) -> list[str]:
    """Decodes until one image shows that the set uses its upper bits."""
    deep = []
    for file, header in zip(sample, headers, strict=True):
        if header.is_deep_colour:
            image, traits = images.opened(file)
            traits.peak = float(np.asarray(image.convert("RGB")).max())
            deep.append(traits)
            if traits.peak >= images.DARK:
                break
    images.check_deep_colour(deep)
    return ["Colour images of 16 bits are read with 65,535 as white."] if deep else []

"""Grey images of more than 8 bits. Their files don't say which value is white, so the whole set decides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoviz.data.files.arrays import ROUNDED_ONE
from geoviz.errors import UserError
from geoviz.wording import counted, listed

_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_DARK = 1 / 16  # of white
REMEDY = "Save the images with 8 bits, from 0 to 255."


def brightest_value(pixels: NDArray[Any], name: str) -> float:
    if not np.isfinite(pixels).all():
        raise UserError(f"'{name}' has NaN or infinite pixels. Remove or replace it.")
    low, high = float(pixels.min()), float(pixels.max())
    if low < 1 - ROUNDED_ONE or high > _USUAL_WHITES[-1]:
        raise UserError(f"The pixels of '{name}' run from {low:.6g} to {high:.6g}, which is no usual scale. {REMEDY}")
    return high


def white_of(peaks: dict[str, float]) -> tuple[int, list[str]]:
    """The smallest of the usual white levels that no image exceeds, and notes."""
    brightest = max(peaks.values())
    if ROUNDED_ONE < brightest < 8:
        raise UserError(f"Its pixels reach {brightest:.3g}, so they seem to be normalised already. {REMEDY}")
    white = 1 if brightest <= ROUNDED_ONE else next(each for each in _USUAL_WHITES if brightest <= each)
    dark = [name for name, peak in peaks.items() if 0 < peak <= _DARK * white]
    if len(dark) > len(peaks) / 4:
        raise UserError(
            f"Its images seem to be on different scales: '{max(peaks, key=peaks.__getitem__)}' reaches "
            f"{brightest:.6g}, which would leave {listed(dark)} nearly black. {REMEDY}"
        )
    notes = [
        f"Read {counted(len(peaks), 'image')} of more than 8 bits with {white:,} as white, "
        f"as the brightest pixel among them is {brightest:,.6g}."
    ]
    if dark:
        notes.append(f"That leaves {counted(len(dark), 'image')} nearly black: {listed(dark)}.")
    return white, notes


def as_bytes(pixels: NDArray[Any], white: int) -> NDArray[np.uint8]:
    if pixels.dtype.kind == "f" or white == 1:
        return (pixels * (255 / white)).round().clip(0, 255).astype(np.uint8)
    return (pixels >> (white.bit_length() - 8)).astype(np.uint8)

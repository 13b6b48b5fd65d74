"""From arrays, laid out as people have them, to a data set."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoviz.data.dataset import Dataset, Split
from geoviz.data.files.class_labels import classes_of
from geoviz.errors import UserError

MAX_BYTES = 4 * 2**30
ROUNDED_ONE = 1.001  # Pixels from 0 to 1 may overshoot by this much.
_NEARLY_BLACK = 32  # of 255
Part = tuple[NDArray[Any], NDArray[Any]]  # inputs and labels


class Arrays(NamedTuple):
    """What a reader found in a user's file."""

    parts: list[Part]  # a training and a test part, or one undivided part
    notes: Sequence[str] = ()
    class_names: Sequence[str] | None = None
    labelled_by: Literal["labels", "folders"] = "labels"
    file_names: list[NDArray[Any]] | None = None  # of each part's examples


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"It takes {size / 2**30:.1f} GB, and the limit is {MAX_BYTES // 2**30} GB. Use a part of it.")


def dataset_from(name: str, title: str, arrays: Arrays) -> Dataset:
    classes = classes_of([_label_column(y, len(x)) for x, y in arrays.parts], arrays.class_names)
    inputs, notes = _inputs([x for x, _ in arrays.parts])
    if len({x.shape[1:] for x in inputs}) > 1:
        raise UserError(f"Its training and test inputs differ in shape: {[tuple(x.shape[1:]) for x in inputs]}.")
    splits = []
    for part, (x, y) in enumerate(zip(inputs, classes.labels, strict=True)):
        splits.append(Split(x, torch.from_numpy(y), arrays.file_names[part] if arrays.file_names else None))
    return Dataset(
        name,
        title,
        classes.names,
        train=splits[0],
        test=splits[-1],
        undivided=len(splits) == 1,
        ordered_by=arrays.labelled_by if arrays.class_names is None else "list",
        notes=(*arrays.notes, *classes.notes, *notes),
    )


def _label_column(labels: NDArray[Any], count: int) -> NDArray[Any]:
    if count == 0 or labels.ndim == 0 or len(labels) != count:
        raise UserError(
            f"It has {count:,} inputs and {len(np.atleast_1d(labels)):,} labels. Give each input one label."
        )
    if labels.size == count:
        return labels.reshape(count)
    if labels.ndim != 2 or not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
        raise UserError(f"Its labels have shape {labels.shape} but are not one-hot. Give each input one class.")
    return np.asarray(labels.argmax(axis=1))


def _inputs(parts: list[NDArray[Any]]) -> tuple[list[Tensor], list[str]]:
    """Vectors and clouds as they are, and images as bytes or from 0 to 1; and notes."""
    if any(x.dtype.kind not in "buif" or not 2 <= x.ndim <= 4 or x.size == 0 for x in parts):
        raise UserError(f"Its inputs ({parts[0].dtype}, shape {parts[0].shape}) are not a batch of images or vectors.")
    if not all(np.isfinite(x).all() for x in parts if x.dtype.kind == "f"):
        raise UserError("Its inputs hold NaN, infinite or empty values. Remove or repair those examples.")
    parts = [_as_nchw(x) for x in parts]
    if parts[0].ndim != 4:
        return [torch.from_numpy(np.ascontiguousarray(x, np.float32)) for x in parts], []
    return scaled_images(parts)


def scaled_images(parts: list[NDArray[Any]]) -> tuple[list[Tensor], list[str]]:
    """NCHW arrays as bytes or from 0 to 1; and notes."""
    peaks = [float(x.max()) for x in parts]
    brightest = max(peaks)
    _check_pixel_range(min(float(x.min()) for x in parts), brightest)
    if brightest <= ROUNDED_ONE:
        return [_float_pixels(x, white=1) for x in parts], []
    if 0 < min(peaks) <= ROUNDED_ONE:
        raise UserError("One of its parts has pixels from 0 to 1, and the other from 0 to 255. Save both on one scale.")
    notes = []
    if brightest < _NEARLY_BLACK:
        notes.append(f"Its brightest pixel is {brightest:.3g} and white is 255, so its images are nearly black.")
    if all(x.dtype.kind != "f" or (x == x.round()).all() for x in parts):
        return [torch.from_numpy(np.array(x, np.uint8, order="C")) for x in parts], notes
    return [_float_pixels(x, white=255) for x in parts], notes


def _check_pixel_range(low: float, high: float) -> None:
    if low < 0 or ROUNDED_ONE < high < 8:
        cause = "seem to be normalised already"
    elif high > 255:
        cause = "have more than 8 bits"
    else:
        return
    raise UserError(
        f"Its pixels run from {low:.5g} to {high:.5g}, so they {cause}. Save raw pixels, from 0 to 1 or from 0 to 255."
    )


def _float_pixels(images: NDArray[Any], white: int) -> Tensor:
    return torch.from_numpy(np.array(images, np.float32, order="C")).div_(white).clamp_(0, 1)


def _as_nchw(x: NDArray[Any]) -> NDArray[Any]:
    """Flat rows are grey images if they are square, and otherwise vectors."""
    if x.ndim == 2:
        side = math.isqrt(x.shape[1])
        colour_side = math.isqrt(x.shape[1] // 3)
        if colour_side >= 8 and 3 * colour_side**2 == x.shape[1]:
            raise UserError(
                f"Its rows of {x.shape[1]} values could be colour images by plane or by pixel. "
                f"Save them as an .npz of shape (N, {colour_side}, {colour_side}, 3)."
            )
        return x.reshape(-1, 1, side, side) if side >= 8 and side**2 == x.shape[1] else x
    if x.ndim == 3:
        if x.shape[1] == 3 < x.shape[2]:
            return x.transpose(0, 2, 1)  # clouds with their coordinates first
        return x if x.shape[2] <= 3 else x[:, None]
    channels_first = x.shape[1] in (1, 3)
    channels_last = x.shape[3] in (1, 3)
    if channels_first == channels_last:
        problem = "could be NCHW or NHWC" if channels_first else "have neither 1 nor 3 channels"
        raise UserError(
            f"Its images, of shape {x.shape[1:]}, {problem}. Save grey or RGB images of at least 4 pixels a side."
        )
    return x if channels_first else x.transpose(0, 3, 1, 2)

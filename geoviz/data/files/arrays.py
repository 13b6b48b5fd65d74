"""From arrays, laid out as people have them, to a data set."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError

MAX_BYTES = 4 * 2**30
MAX_CLASSES = 2000
Part = tuple[NDArray[Any], NDArray[Any]]  # inputs and labels


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"It takes {size / 2**30:.1f} GB, and the limit is {MAX_BYTES // 2**30} GB. Use a part of it.")


def dataset_from(name: str, title: str, parts: list[Part], class_names: Sequence[str] | None = None) -> Dataset:
    """`parts` is a training and a test part, or one undivided part."""
    labels = [_label_column(y, len(x)) for x, y in parts]
    values, indices = _classes(np.concatenate(labels), class_names)
    inputs = _inputs([x for x, _ in parts])
    if len({x.shape[1:] for x in inputs}) > 1:
        raise UserError(f"Its training and test inputs differ in shape: {[tuple(x.shape[1:]) for x in inputs]}.")
    splits = [
        Split(x, y) for x, y in zip(inputs, torch.from_numpy(indices).split([len(y) for y in labels]), strict=True)
    ]
    return Dataset(name, title, values, splits[0], splits[-1], undivided=len(parts) == 1)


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


def _classes(labels: NDArray[Any], names: Sequence[str] | None) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    if labels.dtype.kind in "US":
        labels = np.char.strip(labels.astype(str))
        if all(each.isdecimal() and len(each) < 18 for each in np.unique(labels)) and names is None:
            labels = labels.astype(np.int64)
    elif not (np.isfinite(labels) & (labels == np.round(labels * 1.0))).all():
        raise UserError("Its labels are not all whole numbers or names. Give each input a class.")
    else:
        labels = labels.astype(np.int64)
    if names is not None and labels.dtype.kind == "i":
        if labels.min() < 0 or labels.max() >= len(names):
            raise UserError(
                f"Its labels run from {labels.min()} to {labels.max()}, but it has {len(names)} class names."
            )
        return tuple(names), labels
    values, indices = np.unique(labels, return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise UserError(f"It has {len(values):,} different labels, and the limit is {MAX_CLASSES:,}. Check the labels.")
    return tuple(map(str, values.tolist())), indices.astype(np.int64)


def _inputs(parts: list[NDArray[Any]]) -> list[Tensor]:
    if any(x.dtype.kind not in "buif" or not 2 <= x.ndim <= 4 or x.size == 0 for x in parts):
        raise UserError(f"Its inputs ({parts[0].dtype}, shape {parts[0].shape}) are not a batch of images or vectors.")
    low, high = min(float(x.min()) for x in parts), max(float(x.max()) for x in parts)
    if not all(np.isfinite(x).all() for x in parts if x.dtype.kind == "f"):
        raise UserError("Its inputs hold NaN, infinite or empty values. Remove or repair those examples.")
    images = [_as_nchw(x) for x in parts]
    if images[0].ndim != 4:
        return [torch.from_numpy(np.ascontiguousarray(x, np.float32)) for x in images]
    if low < 0 or high > 255 or 1.001 < high < 8:
        raise UserError(
            f"Its pixels run from {low:.3g} to {high:.3g}, so they seem to be normalised already. "
            "Save raw pixels, from 0 to 1 or from 0 to 255."
        )
    if high > 1.001 and all(x.dtype.kind != "f" or (x == x.round()).all() for x in images):
        return [torch.from_numpy(np.array(x, np.uint8, order="C")) for x in images]
    return [
        torch.from_numpy(np.array(x, np.float32, order="C")).div_(255 if high > 1.001 else 1).clamp_(0, 1)
        for x in images
    ]


def _as_nchw(x: NDArray[Any]) -> NDArray[Any]:
    """Flat rows are grey images if they are square, and otherwise vectors."""
    if x.ndim == 2:
        side, third = math.isqrt(x.shape[1]), math.isqrt(x.shape[1] // 3)
        if third >= 8 and 3 * third**2 == x.shape[1]:
            raise UserError(
                f"Its rows of {x.shape[1]} values could be colour images by plane or by pixel. "
                f"Save them as an .npz of shape (N, {third}, {third}, 3)."
            )
        return x.reshape(-1, 1, side, side) if side >= 8 and side**2 == x.shape[1] else x
    if x.ndim == 3:
        if x.shape[1] == 3 < x.shape[2]:
            return x.transpose(0, 2, 1)  # clouds with their coordinates first
        return x if x.shape[2] <= 3 else x[:, None]
    first, last = x.shape[1] in (1, 3), x.shape[3] in (1, 3)
    if first == last:
        problem = "could be NCHW or NHWC" if first else "have neither 1 nor 3 channels"
        raise UserError(
            f"Its images, of shape {x.shape[1:]}, {problem}. Save grey or RGB images of at least 4 pixels a side."
        )
    return x if first else x.transpose(0, 3, 1, 2)

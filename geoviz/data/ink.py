"""Making a picture of ink on paper look like data such as MNIST, whose ink is centred on a plain ground."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from geoviz.data.dataset import Split
from geoviz.data.files import images
from geoviz.data.files.listing import File

Grey = NDArray[np.float64]  # (height, width), in [0, 1]

_EXAMPLES = 100
_SAME_SHADE = 0.1
_OTHER_SHADE = 0.25
_WORKING_SIDE = 320
_FAINT = 0.25  # of the strongest ink; less is the paper's grain
_SPECK = 0.05  # of the largest mark's area


@dataclass(frozen=True)
class InkStyle:
    """How a data set's images look."""

    shape: tuple[int, ...]  # CHW
    ground: float  # nearly 0 or nearly 1
    extent: float  # the ink's longer side, in pixels
    stroke: float  # its width, in pixels

    @classmethod
    def of(cls, examples: Split) -> "InkStyle | None":
        """None unless nearly all of them lie on the same black or white ground."""
        greys = examples.limited(_EXAMPLES).inputs().mean(dim=1).double().cpu().numpy()
        grounds = np.array([_ground_of(grey) for grey in greys])
        ground = float(np.median(grounds))
        if min(ground, 1 - ground) > _SAME_SHADE or np.mean(np.abs(grounds - ground) < _SAME_SHADE) < 0.9:
            return None
        marks = [mark for mark in np.abs(greys - ground) > 0.5 if mark.any()]
        if not marks:
            return None
        return cls(
            shape=examples.spec.shape,
            ground=ground,
            extent=float(np.median([max(mark[_box(mark)].shape) for mark in marks])),
            stroke=float(np.median([_stroke_width(mark) for mark in marks])),
        )

    def differs_from(self, image: Tensor) -> bool:
        return abs(_ground_of(image.mean(dim=0).double().numpy()) - self.ground) > _OTHER_SHADE

    def redrawn(self, content: bytes, name: str) -> Tensor | None:
        """The picture's ink on this ground, at this size and width, and centred. None if it has no ink."""
        picture = images.flattened(*images.opened(File.holding(name, content))).convert("F")
        picture.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
        ink = _ink_of(np.asarray(picture, float))
        if ink is None:
            return None
        ink = self._thickened(ink[_box(ink > 0.5)])
        height, width = self.shape[1:]
        scale = min(self.extent / max(ink.shape), height / ink.shape[0], width / ink.shape[1])
        size = (max(1, round(scale * ink.shape[1])), max(1, round(scale * ink.shape[0])))
        small = np.asarray(Image.fromarray(ink.astype(np.float32)).resize(size, Image.Resampling.HAMMING), float)
        centred = _centred(small.clip(min=0) / small.max(), height, width)
        grey = self.ground + centred * (round(1 - self.ground) - self.ground)
        return torch.tensor(grey, dtype=torch.float32).expand(self.shape).clone()

    def _thickened(self, ink: Grey) -> Grey:
        """A pen's line would all but vanish when it is scaled down."""
        share = min(0.5, self.stroke / self.extent)
        # Thickening also lengthens the mark.
        extra = (share * max(ink.shape) - _stroke_width(ink > 0.5)) / (1 - share)
        reach = round(extra / 2)
        if reach < 1:
            return ink
        padded = np.pad(ink, reach)
        return np.maximum(padded, ndimage.distance_transform_edt(padded <= 0.5) <= reach)


def _border(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    border = np.ones(shape, bool)
    border[1:-1, 1:-1] = False
    return border


def _ground_of(grey: Grey) -> float:
    return float(np.median(grey[_border(grey.shape)]))


def _box(mark: NDArray[np.bool_]) -> tuple[slice, ...]:
    return tuple(ndimage.find_objects(mark.astype(int))[0])


def _stroke_width(mark: NDArray[np.bool_]) -> float:
    """A long stroke's area is its width times half of its outline."""
    padded = np.pad(mark, 1)
    steps = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    outline = steps * np.pi / 4  # Steps along the grid overstate a slanted line.
    return float(2 * mark.sum() / outline)


def _ink_of(grey: Grey) -> Grey | None:
    """From 0 for paper to 1. The paper is a plane through the border's shades, since light falls unevenly."""
    plane = np.stack([np.ones(grey.shape), *np.indices(grey.shape)], axis=2)
    border = _border(grey.shape)
    difference = grey - plane @ np.linalg.lstsq(plane[border], grey[border])[0]
    if -difference.min() > difference.max():
        difference = -difference
    if difference.max() <= _SAME_SHADE * grey.max() + 1e-6:
        return None
    strength = np.percentile(difference[difference > 0.5 * difference.max()], 75)
    ink = ((difference / strength - _FAINT) / (1 - _FAINT)).clip(0, 1)
    marks, _ = ndimage.label(ink > 0, structure=np.ones((3, 3)))
    areas = np.bincount(marks.ravel(), weights=ink.ravel() > 0.5)
    return np.where(areas[marks] >= _SPECK * areas.max(), ink, 0)


def _centred(ink: Grey, height: int, width: int) -> Grey:
    """By its centre of mass, as far as it fits."""
    row, column = ndimage.center_of_mass(ink)
    top = int(np.clip(round(height / 2 - row), 0, height - ink.shape[0]))
    left = int(np.clip(round(width / 2 - column), 0, width - ink.shape[1]))
    whole = np.zeros((height, width))
    whole[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    return whole

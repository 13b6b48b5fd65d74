"""A map of an embedding: test images on a grid, and between them their barycenters, so that every point decodes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from geoviz.data.dataset import Dataset, Split, fingerprint
from geoviz.data.pictures import looks_like_ink
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import frame_logits, t_grid
from geoviz.lessons.grid_layout import arranged, grid_shape
from geoviz.models.calling import top_class
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.files import TensorResult, content_key
from geoviz.transport.barycenters import Barycenters
from geoviz.transport.embeddings import Embedding
from geoviz.transport.geodesic import Geodesic

_INK_IMAGES, _PHOTOGRAPHS, _LARGE_IMAGES = 96, 54, 35  # Photographs need more room than digits to be made out.
MOST_CLASSES = 150  # Each gets an image, even if the map must grow for that.
_VERSION = 1
# The model's decision is sampled as finely as this many multiplications allow, which take a few seconds.
_BUDGET = 7e10
_BUDGET_FOR_MIDPOINTS = 3e11
_FINEST = 6  # points from one image to the next
_LEAST_COST = 2e7  # of a point, for decoding it


class Answers(NamedTuple):
    """The model's on a row of images. The class is -1 where an output is no number."""

    classes: list[int]
    confidences: list[float]

    @classmethod
    def of(cls, model: nn.Module, images: Tensor) -> "Answers":
        logits = frame_logits(model, images[None])[0]
        return cls(top_class(logits).tolist(), logits.softmax(dim=1).amax(dim=1).nan_to_num().tolist())

    @classmethod
    def along(cls, model: nn.Module, frames: Tensor, known: dict[int, tuple[int, float]]) -> "Answers":
        """The model is spared the frames whose numbers have a known class and confidence."""
        asked = [number for number in range(len(frames)) if number not in known]
        answers = known | dict(zip(asked, zip(*cls.of(model, frames[asked]), strict=True), strict=True))
        return cls([answers[n][0] for n in range(len(frames))], [answers[n][1] for n in range(len(frames))])


class Decision(NamedTuple):
    """The model's answers on a finer grid, which has a point at each image."""

    classes: Tensor  # those that it answers somewhere
    probabilities: Tensor  # (those classes, rows, columns)
    fineness: int  # points from one image to the next

    @property
    def on_the_images(self) -> Answers:
        confidences, winners = self.probabilities[:, :: self.fineness, :: self.fineness].flatten(1).max(dim=0)
        return Answers(self.classes[winners].tolist(), confidences.tolist())


@dataclass(frozen=True, eq=False)
class LatentMap:
    """The image of row y and column x lies at the point (x, y). Tensors go through the grid row by row."""

    shape: tuple[int, int]  # rows and columns
    positions: Tensor  # of the images in the test split
    images: Tensor
    labels: Tensor
    codes: Tensor
    embedding: Embedding

    @classmethod
    def of(cls, data: Dataset, embedding: Embedding, is_large: bool) -> "LatentMap":
        if len(data.test) < 2:
            raise UserError(f"A map needs two test images, and {data.title} has one. Add more.")
        classes = min(len(data.present_classes()), MOST_CLASSES)
        wanted = _LARGE_IMAGES
        if not is_large:
            wanted = _INK_IMAGES if looks_like_ink(data.test.limited(20).inputs()) else _PHOTOGRAPHS
        while math.prod(grid_shape(wanted)) < classes:
            wanted += 1
        shape = grid_shape(min(wanted, len(data.test)))
        positions = _from_every_class(data.test, math.prod(shape))
        images = data.test.inputs(positions)
        labels = data.test.labels[positions]
        codes = embedding.encode(images)
        order = arranged(embedding.guide(images) if embedding.guide else codes, labels.cpu(), shape).flatten()
        return cls(shape, positions[order], images[order], labels[order], codes[order], embedding)

    @cached_property
    def key(self) -> str:
        embedding = self.embedding
        return content_key(self.shape, fingerprint(self.images), embedding.key, embedding.decoding == "plain")

    def place_of(self, cell: int) -> tuple[int, int]:
        row, column = divmod(cell, self.shape[1])
        return column, row

    def nearest_cell(self, image: Tensor, label: int | None = None) -> int:
        """In the embedding, and among the images of this class if the map has any."""
        distances = (self.codes - self.embedding.encode(image[None])).square().sum(dim=1)
        if label is not None and (self.labels == label).any():
            distances = distances.masked_fill(self.labels != label, math.inf)
        return int(distances.argmin())

    def typical_cell(self, label: int) -> int | None:
        """The image of this class that lies nearest to their mean."""
        (cells,) = (self.labels == label).nonzero(as_tuple=True)
        if len(cells) == 0:
            return None
        codes = self.codes[cells]
        return int(cells[(codes - codes.mean(dim=0)).square().sum(dim=1).argmin()])

    def shares_at(self, x: float, y: float) -> dict[int, float]:
        """The cells whose images make up this point, the largest share first."""
        corners, weights = self._around(x, y)
        shares: dict[int, float] = {}
        for cell, weight in zip(corners.flatten().tolist(), weights.flatten().tolist(), strict=True):
            if weight > 0:
                shares[cell] = shares.get(cell, 0) + weight
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def decoded_at(self, x: float, y: float) -> Tensor:
        corners, weights = self._around(x, y)
        return self._barycenters(corners).at(weights)[0, 0]

    def _around(self, x: float, y: float) -> tuple[Tensor, Tensor]:
        """A point beyond the outermost images counts as the nearest within them."""
        point = torch.tensor([x, y]).clamp(min=0).minimum(torch.tensor(self.shape).flip(0) - 1)
        column, row = point.floor().long()
        return self._corners(row[None], column[None]), _bilinear(*(point - point.floor())[:, None])

    def _corners(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The four cells from each of these to the right and down; shape (4, cells)."""
        height, width = self.shape
        below = (rows + 1).clamp(max=height - 1)
        right = (columns + 1).clamp(max=width - 1)
        return torch.stack(
            [rows * width + columns, rows * width + right, below * width + columns, below * width + right]
        )

    def _barycenters(self, corners: Tensor) -> Barycenters:
        return Barycenters(self.images[corners], self.codes[corners], self.embedding)

    def _fine_grid(self, fineness: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Batches of its decoded points, each with its row and column in that grid."""
        height, width = self.shape
        down, across = torch.cartesian_prod(torch.arange(fineness), torch.arange(fineness)).T
        weights = _bilinear(across / fineness, down / fineness)
        at_once = max(
            1, self.embedding.spec.scaled_count(128) * (1 if self.embedding.spec.is_large else 8) // len(down)
        )
        for cells in torch.arange(height * width).split(at_once):
            rows, columns = cells // width, cells % width
            samples = self._barycenters(self._corners(rows, columns)).at(weights)
            fine_rows = fineness * rows + down[:, None]
            fine_columns = fineness * columns + across[:, None]
            inside = (fine_rows <= fineness * (height - 1)) & (fine_columns <= fineness * (width - 1))
            yield samples[inside], fine_rows[inside], fine_columns[inside]

    def points_at(self, fineness: int) -> int:
        return math.prod(fineness * (side - 1) + 1 for side in self.shape)

    def usual_fineness(self, multiplications: int) -> int:
        """For a model with this many in a pass."""
        cost = max(multiplications, _LEAST_COST)
        least = 2 if self.points_at(2) * cost <= _BUDGET_FOR_MIDPOINTS else 1
        return max([least, *(each for each in range(1, _FINEST + 1) if self.points_at(each) * cost <= _BUDGET)])

    def decision(self, store: Store | None, model: nn.Module, digest: str, fineness: int) -> Steps[Decision]:
        """With a store, it is computed once for the weights that `digest` stands for."""

        def compute() -> Steps[TensorResult]:
            height, width = (fineness * (side - 1) + 1 for side in self.shape)
            batches: list[Tensor] = []
            places = []
            for samples, rows, columns in self._fine_grid(fineness):
                for some in samples.split(self.embedding.spec.scaled_count(128)):
                    done = sum(map(len, batches)) / (height * width)
                    yield Progress(stage="Asking the model about the map", fraction=done)
                    batches.append(frame_logits(model, some[None])[0].softmax(dim=1).float())
                places.append(rows * width + columns)
            probabilities = torch.cat(batches)[torch.cat(places).argsort()]
            if probabilities.isnan().any():
                raise UserError("The model gives NaN or infinite logits on this map. Check its weights.")
            classes = probabilities.argmax(dim=1).unique()
            return TensorResult({"classes": classes, "shares": probabilities[:, classes].T.reshape(-1, height, width)})

        name = f"latent-map-{content_key(_VERSION, digest, self.key, fineness)}.safetensors"
        stored = yield from (store.cached("results", name, TensorResult, compute) if store else compute())
        return Decision(stored.tensors["classes"], stored.tensors["shares"], fineness)


def _bilinear(across: Tensor, down: Tensor) -> Tensor:
    """The weights of a cell's four corners; shape (points, 4)."""
    return torch.stack([(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down], dim=1)


def _from_every_class(test: Split, count: int) -> Tensor:
    """The classes take turns, each giving images that are spread over all of its own."""
    labels = test.labels.cpu()
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    by_class = order[labels[order].argsort(stable=True)]
    sorted_labels = labels[by_class]
    turns = torch.arange(len(labels)) - torch.searchsorted(sorted_labels, sorted_labels)
    return by_class[turns.argsort(stable=True)[:count]].sort().values


def path_frames(first: Tensor, last: Tensor, embedding: Embedding, count: int) -> Tensor:
    """The geodesic from one image to another, at this many even steps."""
    return Geodesic.joining(first[None], last[None], embedding).frames(t_grid(count))[:, 0]

"""Classes in an embedding: a flat view of a geodesic, ways from one image to another, and three-class barycenters."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.data.dataset import Dataset
from geoviz.data.pictures import thumbnails
from geoviz.errors import UserError
from geoviz.evaluation.barycenters import barycenter_losses
from geoviz.evaluation.geodesic import fitting_rows, frame_logits, t_grid, working_spec
from geoviz.measures.geodesic import path_between
from geoviz.measures.settings import GeodesicSettings
from geoviz.transport.barycenters import Barycenters, image_barycenters, simplex_grid
from geoviz.transport.embeddings import Embedding, Pixels
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.pca import principal_axes

FILMSTRIP_FRAMES = 9
TRIANGLE_ROWS = 12
_LARGE_TRIANGLE_ROWS = 2


class FlatGeodesic(NamedTuple):
    start: Tensor  # (rows, 2)
    end: Tensor
    path: Geodesic


class Filmstrip(NamedTuple):
    title: str
    frames: Tensor  # images are shrunk to thumbnails
    predicted: list[int]
    confidence: list[float]


class Triangle(NamedTuple):
    weights: Tensor  # (points, 3)
    losses: Tensor
    shown: Tensor  # the weights of the samples; the last is the worst point
    samples: Tensor
    rows: int  # that each loss is a mean over


@dataclass(frozen=True, eq=False)
class LatentComparison:
    path: Geodesic
    random_path: Geodesic
    pixel_path: Geodesic  # between the same images as `random_path`

    @classmethod
    def of(
        cls, data: Dataset, classes: tuple[int, int], embedding: Embedding, settings: GeodesicSettings
    ) -> "LatentComparison":
        # As many of each class, so that both pairings join the same images.
        fewest = min(int((data.test.labels == label).sum()) for label in classes)
        settings = settings.model_copy(update={"pairs": max(1, min(settings.pairs, fewest))})
        shuffled = settings.model_copy(update={"coupling": "random"})
        return cls(
            path=path_between(data, classes, embedding, settings),
            random_path=path_between(data, classes, embedding, shuffled),
            pixel_path=path_between(data, classes, Pixels(data.spec), shuffled),
        )

    def flattened(self) -> FlatGeodesic:
        """Seen along the line between the classes' means, and along the widest direction across it."""
        start, end = self.path.start, self.path.end
        along = F.normalize((end - start).mean(dim=0), dim=0)
        points = torch.cat([start, end])
        across = principal_axes(points - torch.outer(points @ along, along), 1)[1][:, 0]
        plane = torch.stack([along, across], dim=1)
        centre = points.mean(dim=0)
        return FlatGeodesic((start - centre) @ plane, (end - centre) @ plane, self.path)

    def filmstrips(self, model: nn.Module, row: int) -> list[Filmstrip]:
        grid = t_grid(FILMSTRIP_FRAMES)
        paths = (self.pixel_path, self.random_path, self.path)
        mixup, line, geodesic = (path[row : row + 1].frames(grid)[:, 0] for path in paths)
        strips = {f"{'Pixel' if mixup.dim() == 4 else 'Point'} mixup, random partner": mixup}
        if mixup.dim() == 4:
            first, last = thumbnails(mixup[[0, -1]])
            ink = image_barycenters(first, last, grid)
            strips["Sinkhorn barycenter of the pixels, random partner"] = F.interpolate(
                ink, mixup.shape[2:], mode="bilinear"
            )
        strips |= {"Latent line, random partner": line, "Geodesic, transport partner": geodesic}
        if isinstance(self.path.embedding, Pixels):
            del strips["Latent line, random partner"]  # It is the mixup.
        filmstrips = []
        for title, frames in strips.items():
            confidence, predicted = frame_logits(model, frames[None])[0].softmax(dim=1).max(dim=1)
            filmstrips.append(Filmstrip(title, _shrunk(frames), predicted.tolist(), confidence.tolist()))
        return filmstrips


def _shrunk(inputs: Tensor) -> Tensor:
    return thumbnails(inputs) if inputs.dim() == 4 else inputs


def triangle(model: nn.Module, data: Dataset, classes: tuple[int, int, int], embedding: Embedding) -> Triangle:
    """The loss over all barycenters of three classes, with one row of them decoded."""
    is_large = working_spec(model, data.spec).is_large
    weights = simplex_grid(3, 6 if is_large else 12)
    rows = fitting_rows(data.spec, _LARGE_TRIANGLE_ROWS if is_large else TRIANGLE_ROWS, len(weights))
    members = [data.test.of_class(label, 4 * rows) for label in classes]
    count = min(map(len, members))
    if len(set(classes)) < 3 or count == 0:
        raise UserError("A triangle needs three different classes that have test images. Choose another third class.")
    barycenters = Barycenters.of(torch.stack([each[:count] for each in members]), embedding)[:: max(1, count // rows)]
    codes = barycenters.codes
    losses = barycenter_losses(model, barycenters, torch.tensor(classes), weights)
    spreads = (codes - codes.mean(dim=0)).square().sum(dim=(0, 2))
    typical = int(spreads.median(dim=0).indices)
    shown = torch.cat([simplex_grid(3, 4), weights[losses.argmax()][None]])
    samples = barycenters[typical : typical + 1].at(shown)[:, 0]
    return Triangle(
        weights=weights,
        losses=losses,
        shown=shown,
        samples=_shrunk(samples),
        rows=codes.shape[1],
    )

"""Two classes in an embedding: a flat view of their geodesic, and three ways of getting from one to the other."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from geoviz.data.dataset import Dataset
from geoviz.evaluation.geodesic import frame_logits, t_grid
from geoviz.experiments.geodesics import GeodesicSettings, path_between
from geoviz.figures.latent import Filmstrip, FlatGeodesic
from geoviz.transport.embeddings import Embedding, Pixels
from geoviz.transport.fitting import principal_axes
from geoviz.transport.geodesic import Geodesic

FILMSTRIP_FRAMES = 9


@dataclass(frozen=True, eq=False)
class LatentComparison:
    path: Geodesic
    random_path: Geodesic
    pixel_path: Geodesic  # between the same images as `random_path`

    @classmethod
    def of(
        cls, data: Dataset, classes: tuple[int, int], embedding: Embedding, settings: GeodesicSettings
    ) -> "LatentComparison":
        shuffled = settings.model_copy(update={"coupling": "random"})
        ways = ((embedding, settings), (embedding, shuffled), (Pixels(data.spec), shuffled))
        return cls(*(path_between(data, classes, *way) for way in ways))

    def flattened(self) -> FlatGeodesic:
        """Seen along the line between the classes' means, and along the widest direction across it."""
        start, end = self.path.start, self.path.end
        along = torch.nn.functional.normalize((end - start).mean(dim=0), dim=0)
        points = torch.cat([start, end])
        across = principal_axes(points - torch.outer(points @ along, along), 1)[1][:, 0]
        plane = torch.stack([along, across], dim=1)
        centre = points.mean(dim=0)
        return FlatGeodesic((start - centre) @ plane, (end - centre) @ plane, self.path)

    def filmstrips(self, model: nn.Module, row: int) -> list[Filmstrip]:
        titles = ("Pixel mixup, random partner", "Latent line, random partner", "Geodesic, transport partner")
        strips = []
        for title, path in zip(titles, (self.pixel_path, self.random_path, self.path), strict=True):
            frames: Tensor = path[row : row + 1].frames(t_grid(FILMSTRIP_FRAMES))
            confidence, predicted = frame_logits(model, frames)[:, 0].softmax(dim=1).max(dim=1)
            strips.append(Filmstrip(title, frames[:, 0], predicted.tolist(), confidence.tolist()))
        return strips

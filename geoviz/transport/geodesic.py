"""McCann's displacement interpolation between two paired sets."""

from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.devices import seeded_generator
from geoviz.transport.embeddings import Embedding
from geoviz.transport.pairing import PairingSettings, pair


@dataclass(frozen=True, eq=False)
class Geodesic:
    """Row i travels in a straight line from `start[i]` to `end[i]`, which are codes of the embedding."""

    start: Tensor
    end: Tensor
    embedding: Embedding

    @classmethod
    def between(
        cls, inputs_a: Tensor, inputs_b: Tensor, embedding: Embedding, settings: PairingSettings, seed: int = 0
    ) -> "Geodesic":
        sources, targets = embedding.encode(inputs_a)[None], embedding.encode(inputs_b)[None]
        generator = seeded_generator("cpu", seed)
        if embedding.guide:
            pairing = pair(embedding.guide(inputs_a)[None], embedding.guide(inputs_b)[None], settings, generator)
        else:
            pairing = pair(sources, targets, settings, generator)
        return cls(sources[0], pairing.ends(targets)[0], embedding)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Tensor | slice) -> "Geodesic":
        return Geodesic(self.start[rows], self.end[rows], self.embedding)

    def at(self, t: float | Tensor) -> Tensor:
        """The decoded samples at one t, or at a t for each row."""
        weight = torch.as_tensor(t).to(self.start).reshape(-1, 1)
        return self.embedding.decode(self.start.lerp(self.end, weight))

    def frames(self, grid: Tensor) -> Tensor:
        """The decoded samples at every t of the grid; shape (len(grid), rows, ...)."""
        codes = self.start.lerp(self.end, grid.to(self.start)[:, None, None])
        return self.embedding.decode(codes.flatten(0, 1)).unflatten(0, (len(grid), len(self)))

    @property
    def mean_squared_length(self) -> float:
        """The squared Wasserstein distance in the embedding, when the pairing is exact."""
        return float((self.end - self.start).square().sum(dim=1).mean())

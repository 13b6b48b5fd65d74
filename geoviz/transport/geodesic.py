"""McCann's displacement interpolation between two paired sets."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from geoviz.data.dataset import as_float
from geoviz.devices import seeded_generator
from geoviz.transport.clouds import is_point_cloud, matched_points, shape_features
from geoviz.transport.embeddings import Embedding, Pixels
from geoviz.transport.pairing import pair
from geoviz.transport.patches import moved, patch_flow
from geoviz.transport.settings import PairingSettings


@dataclass(frozen=True, eq=False)
class RealEnds:
    """The inputs at which each row of a path begins and ends."""

    inputs: Tensor  # (2, rows, ...)
    decoded: Tensor | None  # what their codes decode to; None in a linear embedding, whose path is just a blend
    flow: Tensor | None  # of the patches, if they move

    def __getitem__(self, rows: Tensor | slice) -> "RealEnds":
        return RealEnds(
            inputs=self.inputs[:, rows],
            decoded=None if self.decoded is None else self.decoded[:, rows],
            flow=None if self.flow is None else self.flow[rows],
        )


@dataclass(frozen=True, eq=False)
class Geodesic:
    """Row i travels in a straight line from `start[i]` to `end[i]`, which are codes of the embedding.

    With `real_ends`, what the decoder loses is carried along, so that the path begins and ends at the real inputs.
    """

    start: Tensor
    end: Tensor
    embedding: Embedding
    real_ends: RealEnds | None = None

    @classmethod
    def between(
        cls, inputs_a: Tensor, inputs_b: Tensor, embedding: Embedding, settings: PairingSettings, seed: int = 0
    ) -> "Geodesic":
        """From each of `inputs_a` to its partner among `inputs_b`."""
        sources, targets = embedding.encode(inputs_a), embedding.encode(inputs_b)
        guides = (sources, targets)
        if embedding.guide:
            guides = (embedding.guide(inputs_a), embedding.guide(inputs_b))
        elif _moves_points(embedding):
            guides = (shape_features(inputs_a), shape_features(inputs_b))
        pairing = pair(guides[0][None], guides[1][None], settings, seeded_generator("cpu", seed))
        path = cls(sources, pairing.ends(targets[None])[0], embedding)
        if settings.barycentric_map:  # An average of partners is no real input.
            return path
        return path.ending_at(inputs_a, inputs_b[pairing.partners[0]])

    @classmethod
    def joining(cls, inputs_a: Tensor, inputs_b: Tensor, embedding: Embedding) -> "Geodesic":
        """From each of `inputs_a` to the same row of `inputs_b`."""
        return cls(embedding.encode(inputs_a), embedding.encode(inputs_b), embedding).ending_at(inputs_a, inputs_b)

    def ending_at(self, first: Tensor, last: Tensor, decoded: Tensor | None = None) -> "Geodesic":
        """With the inputs that its codes stand for, if its decoding needs them. `decoded` spares decoding them."""
        embedding = self.embedding
        if embedding.decoding == "plain" or (isinstance(embedding, Pixels) and embedding.decoding == "fade"):
            return self
        first, last = as_float(first), as_float(last)
        end = self.end
        flow = None
        if _moves_points(embedding):
            last = matched_points(first, last)
            end = embedding.encode(last)
        elif embedding.decoding == "move" and embedding.spec.kind == "image":
            flow = patch_flow(first, last)
        if decoded is None and not embedding.is_linear:
            decoded = embedding.decode(torch.cat([self.start, end])).unflatten(0, (2, len(self)))
        return replace(self, end=end, real_ends=RealEnds(torch.stack([first, last]), decoded, flow))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Tensor | slice) -> "Geodesic":
        real_ends = None if self.real_ends is None else self.real_ends[rows]
        return Geodesic(self.start[rows], self.end[rows], self.embedding, real_ends)

    def at(self, t: float | Tensor) -> Tensor:
        """The samples at one t, or at a t for each row."""
        weight = torch.as_tensor(t).to(self.start).reshape(-1, 1)
        codes = self.start.lerp(self.end, weight)
        if self.real_ends is None:
            return self.embedding.decode(codes)
        ends = self.real_ends
        weight = weight.view(-1, *[1] * len(self.embedding.spec.shape))
        shares = torch.stack([1 - weight, weight])
        if ends.decoded is None:
            samples = ends.inputs[0].lerp(ends.inputs[1], weight)
        else:
            samples = self.embedding.with_residuals(codes, shares, ends.inputs, ends.decoded)
        if ends.flow is not None:
            first, last = ends.inputs
            samples = samples + moved(first, last, ends.flow, weight) - first.lerp(last, weight)
        return self.embedding.spec.clip(samples)

    def frames(self, grid: Tensor) -> Tensor:
        """The samples at every t of the grid; shape (len(grid), rows, ...)."""
        grid = grid.to(self.start)
        rows = torch.arange(len(self), device=grid.device)
        at_once = max(1, self.embedding.spec.scaled_count(256) // len(self))
        samples = [self[rows.repeat(len(t))].at(t.repeat_interleave(len(self))) for t in grid.split(at_once)]
        return torch.cat(samples).unflatten(0, (len(grid), len(self)))

    @property
    def mean_squared_length(self) -> float:
        """The squared Wasserstein distance in the embedding, when the pairing is exact."""
        return float((self.end - self.start).square().sum(dim=1).mean())


def _moves_points(embedding: Embedding) -> bool:
    return embedding.decoding == "move" and is_point_cloud(embedding.spec)

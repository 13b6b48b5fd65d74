"""A transport map that is fitted once and then carries points it has never seen."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from geoviz.data.dataset import as_float
from geoviz.errors import UserError
from geoviz.store.files import read_tensors, write_tensors
from geoviz.transport.couplings import Coupling, sinkhorn, squared_distances
from geoviz.transport.pairing import reported
from geoviz.transport.settings import PairingSettings

MAX_POINTS = 5000


@dataclass(frozen=True, eq=False)
class TransportMap:
    """The entropic map of Pooladian and Niles-Weed: Sinkhorn's potential on the targets weighs them for any point."""

    targets: Tensor
    potential: Tensor
    strength: float  # ε, in squared units of the inputs

    @classmethod
    def fit(cls, sources: Tensor, targets: Tensor, sinkhorn_eps: float = 0.01) -> "TransportMap":
        """Between two batches of one shape. `sinkhorn_eps` is relative to the largest cost."""
        eps = PairingSettings(sinkhorn_eps=sinkhorn_eps).sinkhorn_eps
        sources, targets = (as_float(torch.as_tensor(each).detach()) for each in (sources, targets))
        if not all(each.dim() > 1 and 0 < len(each) <= MAX_POINTS for each in (sources, targets)):
            raise UserError(f"A map is fitted on two batches of 1 to {MAX_POINTS:,} inputs each. Pass a sample.")
        _check(sources, targets)
        costs = squared_distances(sources.flatten(1)[None], targets.flatten(1)[None])
        largest = max(float(costs.max()), 1e-30)
        potential = reported(sinkhorn(costs / largest, eps)).potential
        assert potential is not None
        return cls(targets, potential[0], eps * largest)

    def coupling(self, inputs: Tensor) -> Coupling:
        """Where each input is sent, as one problem's plan."""
        _check(inputs, self.targets)
        costs = squared_distances(inputs.flatten(1)[None], self.targets.flatten(1)[None].to(inputs))
        return Coupling((self.potential.to(inputs) - costs / self.strength).softmax(dim=2) / len(inputs), 0.0, True)

    def __call__(self, inputs: Tensor, t: float = 1.0) -> Tensor:
        """The inputs, this share of the way to where the map sends them."""
        inputs = as_float(torch.as_tensor(inputs))
        targets = self.targets.flatten(1)[None]
        ends = [self.coupling(some).barycentric_map(targets.to(some))[0] for some in inputs.split(1024)]
        return inputs.lerp(torch.cat(ends).view(inputs.shape), t)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_tensors(Path(path), {"targets": self.targets, "potential": self.potential}, {"strength": self.strength})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "TransportMap":
        tensors, header = read_tensors(Path(path))
        if "strength" not in header:
            raise UserError(f"{path} holds no transport map. Name a file that TransportMap.save wrote.")
        return cls(tensors["targets"], tensors["potential"], header["strength"])


def _check(inputs: Tensor, targets: Tensor) -> None:
    if inputs.shape[1:] != targets.shape[1:]:
        shapes = f"{tuple(inputs.shape[1:])} and {tuple(targets.shape[1:])}"
        raise UserError(f"A map joins inputs of one shape, not {shapes}. Pass batches of the same kind.")
    if not (inputs.isfinite().all() and targets.isfinite().all()):
        raise UserError("The inputs hold NaN or infinite values. Remove or repair those examples.")

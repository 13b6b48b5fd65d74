"""What an attacker may do: move each input within a ball, and stay within the data's bounds."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from geoviz.data.dataset import InputSpec
from geoviz.evaluation.attacks.settings import Norm


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))


@dataclass(frozen=True)
class Threat:
    norm: Norm
    eps: float | Tensor  # one radius, or one for each row
    spec: InputSpec

    def __getitem__(self, rows: Tensor) -> "Threat":
        return replace(self, eps=self.eps[rows]) if isinstance(self.eps, Tensor) else self

    def radius(self, like: Tensor) -> Tensor:
        if isinstance(self.eps, Tensor):
            return per_row(self.eps.to(like), like)
        # Filled in on the device, where an upload would make it wait.
        return per_row(like.new_full((1,), min(self.eps, torch.finfo(like.dtype).max)), like)

    def uphill(self, gradient: Tensor, at: Tensor) -> Tensor:
        """Like `direction`, but spends none of an ℓ2 step on pixels that are already against their bound."""
        if self.norm == "l2" and self.spec.bounds:
            gradient = gradient * (self.spec.clip(at + 1e-3 * gradient.sign()) != at)
        return self.direction(gradient)

    def size(self, change: Tensor) -> Tensor:
        rows = change.flatten(1)
        return rows.norm(dim=1) if self.norm == "l2" else rows.abs().amax(dim=1)

    def direction(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that climbs fastest."""
        gradient = gradient.nan_to_num()
        if self.norm == "linf":
            return gradient.sign()
        # Scale first: the squares of a tiny gradient underflow.
        gradient = gradient / per_row(gradient.flatten(1).abs().amax(dim=1).clamp(min=1e-37), gradient)
        return gradient / per_row(self.size(gradient).clamp(min=1), gradient)

    def project(self, candidates: Tensor, origins: Tensor) -> Tensor:
        change = candidates - origins
        radius = self.radius(change)
        if self.norm == "linf":
            change = change.clamp_(-radius, radius)
        else:
            change = change.mul_((radius / per_row(self.size(change), change).clamp(min=1e-30)).clamp(max=1))
        return self.spec.clip(change.add_(origins))

    def random_start(self, origins: Tensor, generator: torch.Generator) -> Tensor:
        change = torch.empty(origins.shape, device=origins.device)
        if self.norm == "linf":
            change.uniform_(-1, 1, generator=generator)
        else:
            length = torch.rand(len(origins), generator=generator, device=origins.device)
            change = self.direction(change.normal_(generator=generator)) * per_row(length, change)
        return self.spec.clip(origins + self.radius(change) * change)

"""Giving each point a place to travel to."""

import warnings
from dataclasses import dataclass

import torch
from torch import Tensor

from geoviz.transport.couplings import Coupling, assignment, entropic_coupling, exact_coupling
from geoviz.transport.settings import PairingSettings


@dataclass(frozen=True)
class Pairing:
    partners: Tensor  # (problems, n): a row of the targets for each source
    averaging: Coupling | None = None  # the plan, if its barycentric map is asked for

    @classmethod
    def drawn(cls, coupling: Coupling, settings: PairingSettings, generator: torch.Generator) -> "Pairing":
        return cls(coupling.draw_partners(generator), coupling if settings.barycentric_map else None)

    def ends(self, targets: Tensor) -> Tensor:
        """`targets` may be in another space than the one that they were paired in."""
        if self.averaging:
            return self.averaging.barycentric_map(targets)
        return targets.take_along_dim(self.partners[:, :, None], dim=1)


def pair(sources: Tensor, targets: Tensor, settings: PairingSettings, generator: torch.Generator) -> Pairing:
    """Pair (problems, n, d) sources with (problems, m, d) targets."""
    problems, n, _ = sources.shape
    m = targets.shape[1]
    if settings.coupling == "random":
        order = torch.rand(problems, max(n, m), generator=generator, device=generator.device).argsort(dim=1)
        return Pairing(order[:, :n].to(sources.device) % m)
    if settings.coupling == "exact" and n == m:
        return Pairing(assignment(sources, targets))
    if settings.coupling == "exact":
        coupling = exact_coupling(sources, targets)
    else:
        coupling = entropic_coupling(sources, targets, settings.sinkhorn_eps)
    return Pairing.drawn(reported(coupling), settings, generator)


def reported(coupling: Coupling) -> Coupling:
    if not coupling.converged:
        warnings.warn("Sinkhorn did not converge. Raise sinkhorn_eps, or use the exact coupling.", stacklevel=2)
    return coupling

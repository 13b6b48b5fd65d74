"""Giving each point a place to travel to."""

import warnings
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from geoviz.settings import Settings
from geoviz.transport.couplings import Coupling, assignment, entropic_coupling, exact_coupling


class PairingSettings(Settings):
    coupling: Literal["exact", "entropic", "random"] = Field(
        "exact", title="Coupling", description="How two classes are paired; random is the control with no transport."
    )
    sinkhorn_eps: float = Field(
        0.01, ge=1e-4, le=10, title="Sinkhorn ε", description="Entropic strength, relative to the largest cost."
    )
    barycentric_map: bool = Field(
        False, title="Barycentric map", description="Travel to the average of a point's partners, not to one of them."
    )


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

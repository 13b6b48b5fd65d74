"""An attack's options."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from geoviz.models.pixel_units import linf_note
from geoviz.settings import Seed, Settings

if TYPE_CHECKING:
    from geoviz.data.dataset import InputSpec

Norm = Literal["l2", "linf"]


class AttackSettings(Settings):
    attack: Literal["fgsm", "pgd", "auto"] = Field("pgd", description="The attack; auto is the strongest.")
    norm: Norm = Field("l2", description="How a change is measured.")
    eps: float | None = Field(None, ge=0, allow_inf_nan=True, description="Largest change, in pixel units.")
    steps: int | None = Field(None, ge=1, le=10_000, description="Steps of each run; by default 40, or 100 for auto.")
    restarts: int = Field(0, ge=0, le=1000, description="Further runs, from random starts.")
    seed: Seed = 0

    @field_validator("eps")
    @classmethod
    def _finite(cls, eps: float | None) -> float | None:
        """JSON has no infinity."""
        return None if eps is None else min(eps, sys.float_info.max)

    @property
    def step_count(self) -> int:
        if self.attack == "fgsm":
            return 1
        return self.steps or (100 if self.attack == "auto" else 40)

    @property
    def radius(self) -> float:
        assert self.eps is not None, "Its default depends on the inputs, and is filled in by geoviz.measures."
        return self.eps

    def units_note(self, spec: InputSpec) -> str:
        """A sentence, if an ℓ∞ eps spans the whole range of these inputs."""
        return linf_note(self.radius, spec) if self.norm == "linf" else ""

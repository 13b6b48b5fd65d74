"""An attack's options."""

from typing import Literal

from pydantic import Field

from geoviz.settings import Seed, Settings

DEFAULT_EPS = {"l2": 2.0, "linf": 0.1}


class AttackSettings(Settings):
    attack: Literal["fgsm", "pgd"] = Field("pgd", description="The attack.")
    norm: Literal["l2", "linf"] = Field("l2", description="How a change is measured.")
    eps: float | None = Field(
        None, ge=0, description="Largest change, in pixel units; by default 2 (l2) or 0.1 (linf)."
    )
    steps: int = Field(40, ge=1, le=10_000, description="Gradient steps of each run.")
    restarts: int = Field(0, ge=0, le=1000, description="Further PGD runs, from random starts.")
    seed: Seed = 0

    @property
    def radius(self) -> float:
        return DEFAULT_EPS[self.norm] if self.eps is None else self.eps

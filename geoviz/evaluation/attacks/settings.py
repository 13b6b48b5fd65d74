"""An attack's options."""

from typing import Literal

from pydantic import Field

from geoviz.settings import Seed, Settings

DEFAULT_EPS = {"l2": 2.0, "linf": 0.1}


class AttackSettings(Settings):
    attack: Literal["fgsm", "pgd", "auto"] = Field("pgd", description="The attack; auto is the strongest.")
    norm: Literal["l2", "linf"] = Field("l2", description="How a change is measured.")
    eps: float | None = Field(
        None, ge=0, description="Largest change, in pixel units; by default 2 (l2) or 0.1 (linf)."
    )
    steps: int | None = Field(None, ge=1, le=10_000, description="Steps of each run; by default 40, or 100 for auto.")
    restarts: int = Field(0, ge=0, le=1000, description="Further runs, from random starts.")
    seed: Seed = 0

    @property
    def step_count(self) -> int:
        return 1 if self.attack == "fgsm" else self.steps or (100 if self.attack == "auto" else 40)

    @property
    def radius(self) -> float:
        return DEFAULT_EPS[self.norm] if self.eps is None else self.eps

"""The knobs of the Gaussian model."""

from typing import Any, Literal

from pydantic import Field

from geoviz.settings import Seed, Settings

Axis = Literal["eps", "t", "n0", "ratio", "sigma", "sigma_smooth", "dim"]
Source = Literal["independent", "training-set"]


def trials_field(default: int, what: str) -> Any:
    return Field(default, ge=2, le=100_000, title="Trials", description=f"Simulated {what} for each point.")


class TwoClasses(Settings):
    mu_norm: float = Field(
        2.0, ge=0.1, le=10, title="Class distance ‖μ‖", description="‖μ‖; all its entries are equal."
    )
    sigma: float = Field(1.0, ge=0.1, le=5, title="Class spread σ", description="Spread of each class.")
    seed: Seed = 0


class ModelSettings(TwoClasses):
    error: Literal["all", "standard", "l2", "linf", "smoothed"] = Field("all", description="Which error.")
    dim: int = Field(20, ge=2, le=500, title="Dimension d", description="Dimension of the inputs.")
    n0: int = Field(6, ge=1, le=200, title="Real samples n₀", description="Real training samples.")
    eps: float = Field(0.2, ge=0, le=3, title="Attack ε", description="Radius of the l2 and the linf attack.")
    sigma_smooth: float = Field(1.0, ge=0, le=5, title="Smoothing noise σₛ", description="Of the smoothed error.")
    trials: int = trials_field(400, "training sets")


class TheorySettings(ModelSettings):
    against: Axis = Field("t", title="Plot against", description="The setting that varies; ratio is m_a.")
    ratio: int = Field(
        2, ge=0, le=10, title="Synthetic per real, mₐ", description="Synthetic samples for each real one."
    )
    t: float = Field(0.1, ge=0, le=0.5, title="Position t", description="Where they lie: 0 at a class, 0.5 midway.")
    source: Source = Field(
        "independent", title="Synthetic samples", description="Fresh, as the theorem assumes, or made from the real."
    )

    @property
    def noise(self) -> tuple[float, float, float]:
        return self.sigma, self.eps, self.sigma_smooth

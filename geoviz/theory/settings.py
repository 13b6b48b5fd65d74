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


class RegularizerPathSettings(TwoClasses):
    lambda1: float = Field(0.05, ge=0, le=1, title="Regulariser weight λ₁", description="Of the squared variation.")
    lambda2: float = Field(1.0, ge=0.1, le=5, title="Weight decay λ₂", description="Of the squared norm of θ.")
    trials: int = trials_field(200, "pairs")


class WorstCaseSettings(TwoClasses):
    eps: float = Field(0.7, ge=0, le=3, title="Ball's radius ε", description="How far each class may move, in W2.")
    trials: int = trials_field(4000, "test points")


def _spread(default: float, title: str) -> Any:
    return Field(default, ge=0.1, le=2, title=title, description="A standard deviation.")


def _angle(default: int, title: str) -> Any:
    return Field(default, ge=-90, le=90, title=title, description="Of its length, in degrees.")


class TransportSettings(Settings):
    distance: float = Field(5.0, ge=0, le=8, title="Distance", description="Between the two means.")
    length0: float = _spread(1.4, "Start: length")
    width0: float = _spread(0.4, "Start: width")
    angle0: int = _angle(60, "Start: angle")
    length1: float = _spread(1.1, "End: length")
    width1: float = _spread(0.5, "End: width")
    angle1: int = _angle(-20, "End: angle")
    seed: Seed = 0

"""A certification's options, checked before any work starts."""

import math
from decimal import ROUND_FLOOR, Context
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator
from scipy.special import log_ndtr

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models.pixel_units import sigma_note
from geoviz.models.precision import Precision
from geoviz.settings import Seed, Settings
from geoviz.smoothing.bounds import largest_radius

LAST_LOOK_SHARE = 0.9  # of α, in a live run


class SmoothingSettings(Settings):
    sigma: float = Field(gt=0, le=1e6, title="Noise σ", description="Smoothing noise, in pixel units.")
    n: int = Field(100_000, ge=1, le=10**8, title="Draws n", description="Noisy copies counted for each image.")
    alpha: float = Field(0.001, ge=1e-12, lt=0.5, title="Risk α", description="Chance that a certificate is false.")
    precision: Precision = Field("float32", description="Anything but float32 certifies another, rounded, model.")
    seed: Seed = 0

    def units_note(self, spec: InputSpec) -> str:
        """A sentence, if σ is far beyond the range of these inputs."""
        return sigma_note(self.sigma, spec)


class CertifySettings(SmoothingSettings):
    n0: int = Field(100, ge=1, le=10**6, title="Draws n₀", description="Other copies, which choose the class.")
    radii: tuple[Annotated[float, Field(ge=0)], ...] | None = Field(
        None, min_length=1, max_length=200, description="Decide only these radii, such as 0,0.5,1, and stop early."
    )
    live: bool = Field(False, description="Keep a valid result at every moment, for a slightly smaller last radius.")

    @field_validator("radii")
    @classmethod
    def _ascending(cls, radii: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return None if radii is None else tuple(sorted(set(radii)))

    @model_validator(mode="after")
    def _can_certify(self) -> Self:
        if self.largest_radius < 0:
            raise UserError(
                f"n = {self.n} is too small to certify anything at alpha = {self.alpha:g}, even if every vote agrees. "
                f"Use an n (--n) of at least {self.draws_needed(0)}."
            )
        return self

    @property
    def last_alpha(self) -> float:
        return self.alpha * (LAST_LOOK_SHARE if self.live and self.radii is None else 1)

    @property
    def largest_radius(self) -> float:
        return largest_radius(self.sigma, self.n, self.last_alpha)

    def draws_needed(self, radius: float) -> int:
        return math.floor(math.log(self.last_alpha) / min(float(log_ndtr(radius / self.sigma)), -1e-300)) + 1

    def out_of_reach(self) -> str:
        """An explanation, if some of the radii can't be proved with this n."""
        beyond = [radius for radius in self.radii or () if radius > self.largest_radius]
        if not beyond:
            return ""
        needed = self.draws_needed(beyond[0])
        remedy = f"n of at least {needed:,} or a larger sigma" if needed <= 10**8 else "a larger sigma"
        return (
            f"With n = {self.n:,} and sigma = {self.sigma:g}, no radius above {round_down(self.largest_radius):g} can "
            f"be proved, so the accuracy at {', '.join(f'{r:g}' for r in beyond)} is 0. "
            f"For {beyond[0]:g}, use {remedy}."
        )

    def table_radii(self) -> tuple[float, ...]:
        """The radii asked for, or else round steps as far as n reaches: quarters, for the literature's σ."""
        if self.radii:
            return self.radii
        step = 0.25 * 2.0 ** (math.floor(math.log2(self.sigma / 0.25)) if self.sigma < 0.25 else 0)
        step *= 2.0 ** max(0, math.ceil(math.log2(self.sigma)))
        return tuple(step * i for i in range(int(self.largest_radius / step) + 1))


def round_down(radius: float, digits: int = 3) -> float:
    """To significant digits. A radius that is shown is never more than what was proved."""
    return float(Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(repr(float(radius))))

"""A certification's options, checked before any work starts."""

from __future__ import annotations

import math
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, field_validator, model_validator

from geoviz.errors import UserError
from geoviz.models.pixel_units import sigma_note
from geoviz.models.settings import Precision
from geoviz.settings import Seed, Settings

if TYPE_CHECKING:
    from geoviz.data.dataset import InputSpec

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
        if self.last_alpha <= 0.5**self.n:  # The chance that n tosses of a fair coin agree with a class.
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
        from geoviz.smoothing.bounds import largest_radius  # It needs scipy, and checking the settings must not.

        return largest_radius(self.sigma, self.n, self.last_alpha)

    def draws_needed(self, radius: float) -> int:
        wrong_share = math.erfc(radius / self.sigma / math.sqrt(2)) / 2  # the most that this radius allows
        return math.floor(math.log(self.last_alpha) / min(math.log1p(-wrong_share), -1e-300)) + 1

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


class PredictSettings(SmoothingSettings):
    n: int = Field(1000, ge=1, le=10**8, description="Noisy copies of each image.")


def round_down(radius: float, digits: int = 3) -> float:
    """To significant digits. A radius that is shown is never more than what was proved."""
    return float(Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(repr(float(radius))))

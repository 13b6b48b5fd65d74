"""What is asked of a report, a comparison and a hardening."""

from typing import Literal, Self

from pydantic import Field, model_validator

from geoviz.errors import UserError
from geoviz.evaluation.attacks.settings import Norm
from geoviz.settings import Seed, Settings, optional_field

Against = Literal["noise", "linf", "l2", "damage"]
MOST_IN_A_SAMPLE = 1000
MOST_MODELS = 8  # in a comparison


class InspectSettings(Settings):
    limit: int | None = Field(
        None, ge=1, le=1_000_000, title="Test images", description="Evenly spaced; by default 2,000, or more if cheap."
    )
    sample: int | None = optional_field(
        None,
        ge=1,
        le=MOST_IN_A_SAMPLE,
        title="Sample",
        description="Images to damage and attack; by default 30 to 200, by cost.",
    )
    thorough: bool = Field(False, title="Thorough", description="The full auto attack, on up to 1,000 images. Slow.")
    every_image: bool = Field(
        False,
        title="Every image",
        description="Damage, attack and certify every test image, not only a sample of them. Slower.",
        exclude_if=lambda every_image: not every_image,  # Stored reports are named after dumps that lack it.
    )
    seed: Seed = 0


class CompareSettings(InspectSettings):
    damage: bool = Field(True, title="Damage", description="Compare them under everyday damage.")
    attack: bool = Field(True, title="Attacks", description="Compare them under attack.")
    certify: bool = Field(True, title="Certificates", description="Compare their certificates.")
    norm: Literal["both", "linf", "l2"] = Field("both", title="Norm", description="How an attack is measured.")
    eps: float | None = Field(
        None, gt=0, le=1e6, title="Size ε", description="The attack's size in one norm; by default the usual one."
    )
    sigma: float | None = Field(
        None,
        gt=0,
        le=1e6,
        title="Noise σ",
        description="Of every certificate; by default their largest training noise.",
    )
    n: int | None = Field(
        None, ge=10, le=10**8, title="Draws n", description="For each certificate; by default as in a report."
    )

    @model_validator(mode="after")
    def _eps_has_a_norm(self) -> Self:
        if self.eps is not None and self.norm == "both":
            raise ValueError("A size (--eps) is in one norm. Choose linf or l2 as the norm (--norm).")
        return self

    @property
    def norms(self) -> tuple[Norm, ...]:
        if not self.attack:
            return ()
        return ("linf", "l2") if self.norm == "both" else (self.norm,)


def check_model_count(count: int) -> None:
    if not 2 <= count <= MOST_MODELS:
        raise UserError(f"A comparison takes 2 to {MOST_MODELS} models, not {count}. The first is the baseline.")


class HardenSettings(Settings):
    against: Against = Field(
        "noise", title="Against", description="Noise, for certificates; linf or l2 attacks; or everyday damage."
    )
    sigma: float | None = Field(
        None, gt=0, le=100, title="Noise σ", description="In pixel units; by default 0.5, or 0.25 at CIFAR's size."
    )
    eps: float | None = Field(
        None, gt=0, le=1000, title="Attack ε", description="In pixel units; by default the size that a report uses."
    )
    minutes: float = Field(
        5.0, ge=0.01, le=10_080, title="Minutes", description="Of training. The closing measurements come on top."
    )
    halve: bool = Field(
        True, title="Halve photographs", description="Against noise: average large images down to half their side."
    )
    limit: int | None = Field(
        None, ge=1, le=10**6, title="Test images", description="To measure under the threat; by default a quick few."
    )
    seed: Seed = 0

    @model_validator(mode="after")
    def _sizes_fit_the_threat(self) -> Self:
        if self.sigma and self.against != "noise":
            raise ValueError("σ (--sigma) is the size of noise. Harden against noise (--against), or leave σ out.")
        if self.eps and self.against not in ("linf", "l2"):
            raise ValueError("ε (--eps) is the size of an attack. Harden against linf or l2 (--against).")
        return self

"""Each method's settings. They are apart from the methods so that flags and stored runs are read without torch."""

from typing import Any

from pydantic import Field

from geoviz.distributional.settings import WdcSettings
from geoviz.evaluation.attacks.settings import Norm
from geoviz.settings import Settings, optional_field
from geoviz.training.settings import AugmenterSettings, RegularizerSettings
from geoviz.transport.settings import EmbeddingSettings


def copies_field(default: int, least: int = 1) -> Any:
    return Field(default, ge=least, le=256, title="Noisy copies, m", description="Noisy copies of each example.")


def steps_field(default: int) -> Any:
    return Field(default, ge=1, le=1000, title="Attack steps", description="Gradient steps of the training attack.")


def weight_field(default: float) -> Any:
    return Field(default, ge=0, le=1000, title="Robust weight, λ", description="Weight of the robustness term.")


def eps_field(default: float) -> Any:
    return Field(default, ge=0, le=1000, title="Attack ε", description="Size of the training attack, in ℓ2.")


def alpha_field(default: float) -> Any:
    return Field(default, gt=0, le=100, title="Mixing α", description="A mix's shares are drawn from Beta(α, α).")


class NoiseOptions(Settings):
    sigma: float = Field(0.5, ge=0, le=100, title="Noise σ", description="Training noise, in pixel units.")
    clean_share: float = optional_field(
        0.0, ge=0, le=1, title="Clean share", description="Share of the examples of which one copy gets no noise."
    )


class GaussianOptions(NoiseOptions):
    copies: int = copies_field(1)


class PGDOptions(Settings):
    norm: Norm = Field("l2", title="Attack norm", description="How the training attack's change is measured.")
    eps: float | None = Field(
        None, ge=0, le=1000, title="Attack ε", description="Its size; by default 2 (l2) or 0.1 (linf)."
    )
    steps: int = steps_field(4)


class StabilityOptions(NoiseOptions):
    robust_weight: float = weight_field(2.0)


class SmoothAdvOptions(NoiseOptions):
    copies: int = copies_field(4)
    eps: float = eps_field(1.0)
    steps: int = steps_field(10)


class MacerOptions(NoiseOptions):
    copies: int = copies_field(16)
    robust_weight: float = weight_field(16.0)
    sharpness: float = Field(16.0, gt=0, le=1000, title="Sharpness, β", description="Multiplies the logits' votes.")
    hinge: float = Field(8.0, gt=0, le=100, title="Hinge, γ", description="The gap in quantiles that is enough.")
    delay: float = Field(1 / 3, ge=0, le=1, title="Delay", description="Share of the run without the radius term.")


class ConsistencyOptions(NoiseOptions):
    copies: int = copies_field(2, least=2)
    robust_weight: float = weight_field(5.0)
    entropy_weight: float = Field(0.5, ge=0, le=100, title="Entropy weight, η", description="Keeps answers sharp.")
    gaussian_share: float = optional_field(
        0.0, ge=0, le=1, title="Gaussian start", description="Share of the run that is plain Gaussian training."
    )
    distill_weight: float = optional_field(
        0.0,
        ge=0,
        le=1000,
        title="Distillation weight",
        description="In the Gaussian start, of matching the given model's hidden states on the clean input.",
    )
    antithetic: bool = optional_field(
        False, title="Antithetic noise", description="Give half of the copies the opposite of the others' noise."
    )


class DistillOptions(NoiseOptions):
    depth: float = Field(0.5, gt=0, le=1, title="Depth", description="Share of the network that is trained.")
    half_crop: bool = Field(
        False, title="Crop to half", description="Train on windows of half the side, at a quarter of the cost."
    )
    refit_share: float = optional_field(
        0.0, ge=0, le=1, title="Refit share", description="Share of the run, at its end, that refits the last layer."
    )


class SmoothMixOptions(NoiseOptions):
    copies: int = copies_field(4)
    robust_weight: float = weight_field(5.0)
    steps: int = steps_field(4)
    step_size: float = Field(1.0, gt=0, le=100, title="Step length", description="Of each attack step, in ℓ2.")
    one_step: bool = Field(False, title="One-step variant", description="Train on the attack's first iterate, not x.")


class CatRsOptions(NoiseOptions):
    copies: int = copies_field(4)
    robust_weight: float = weight_field(1.0)
    eps: float = eps_field(1.0)
    steps: int = steps_field(4)
    teacher_draws: int = Field(
        100, ge=1, le=100_000, title="Teacher's draws", description="For each soft label; the authors use 10,000."
    )


class ReachOptions(NoiseOptions):
    copies: int = copies_field(2)
    reach: float = Field(2.1, ge=0, le=10, title="Reach, in σ", description="How far each copy is pushed, in σ.")
    robust_weight: float = weight_field(4.0)
    selectivity: float = Field(
        2.0,
        ge=0,
        le=20,
        title="Selectivity, γ",
        description="Higher values push only the inputs that stand noise best.",
    )


class GeodesicOptions(EmbeddingSettings, RegularizerSettings, AugmenterSettings):
    augment: bool = Field(True, title="Augment", description="Train on samples from the geodesics.")
    regularize: bool = Field(True, title="Regularise", description="Penalise the loss's variation along them.")
    synthetic_ratio: float = Field(
        1.0, gt=0, le=16, title="Synthetic per real, mₐ", description="Synthetic samples for each real one (m_a)."
    )
    as_copy: bool = Field(
        True, title="As a noisy copy", description="If the base draws several copies, make the last from the sample."
    )

    @property
    def keeps_labels(self) -> bool:
        """Whether each real example gets one sample, which has its label."""
        farthest = self.t_max if self.fixed_t is None else self.fixed_t
        return self.synthetic_ratio == 1 and self.labels == "nearest" and farthest <= 0.5


class BarycenterOptions(EmbeddingSettings):
    corners: int = Field(3, ge=2, le=8, title="Classes mixed", description="Classes in each barycenter.")


class MixOptions(Settings):
    mix_alpha: float = alpha_field(1.0)


class KMixupOptions(MixOptions):
    group_size: int = Field(16, ge=1, le=1024, title="Group size, k", description="Examples that are paired at once.")


class CutMixOptions(MixOptions):
    cut_chance: float = Field(0.5, ge=0, le=1, title="Chance of a cut", description="Share of the steps that mix.")


class ManifoldOptions(Settings):
    mix_alpha: float = alpha_field(2.0)


class AugMixOptions(Settings):
    severity: int = Field(3, ge=1, le=10, title="Severity", description="Strength of the operations.")
    js_weight: float = Field(12.0, ge=0, le=1000, title="JS weight", description="Weight of the views' disagreement.")


class DamageOptions(Settings):
    damaged_share: float = Field(0.75, gt=0, le=1, title="Damaged share", description="Share of a batch to damage.")


class WdcOptions(WdcSettings):
    bures_weight: float = Field(0.1, ge=0, le=1000, title="Bures weight", description="Pull towards the true class.")
    ce_weight: float = Field(
        1.0, ge=0, le=1000, title="Base weight, β", description="Of the base objective; 0 is the paper's loss."
    )
    diffusion_weight: float = Field(
        0.01, ge=0, le=1000, title="Diffusion weight, γ", description="Of diffusion invariance; 0 removes the critic."
    )
    critic_lr: float = Field(1e-3, gt=0, le=1, title="Critic's rate", description="The critic's learning rate.")

from dataclasses import replace

from pydantic import Field
from torch import Tensor

from geoviz.evaluation.attacks.threat import per_row
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch


class SmoothMixOptions(noisy.NoiseOptions):
    copies: int = noisy.copies_field(4)
    robust_weight: float = noisy.weight_field(5.0)
    steps: int = noisy.steps_field(4)
    step_size: float = Field(1.0, gt=0, le=100, title="Step length", description="Of each attack step, in ℓ2.")
    one_step: bool = Field(False, title="One-step variant", description="Train on the attack's first iterate, not x.")


class SmoothMix(noisy.NoisyBase):
    """Confidence should fall along the way to a distant adversarial example (Jeong et al.)."""

    Options = SmoothMixOptions

    @staticmethod
    def cost(options: SmoothMixOptions) -> float:
        return options.copies * (2.2 + 0.8 * options.steps)

    def loss(self, batch: Batch) -> Tensor:
        noise, options = self.noise(batch), self.options
        first = far = self._walked(batch, noise, 1)
        if options.steps > 1:
            far = self._walked(replace(batch, inputs=first), noise, options.steps - 1)
        near = first if options.one_step else batch.inputs
        log_p = self.log_p(near, noise)
        mean, share = log_p.exp().mean(dim=0), self.uniform(len(near)) / 2
        target = (1 - share[:, None]) * mean + share[:, None] / batch.classes
        doubt = noisy.divergence(target, self.log_p(near.lerp(far, per_row(share, near)), noise))
        weight = options.robust_weight * noisy.ramp(batch) * (mean.argmax(dim=1) == batch.labels)
        return (noisy.cross_entropy(log_p, batch) + weight * doubt).mean()

    def _walked(self, batch: Batch, noise: Tensor, steps: int) -> Tensor:
        """A ball as wide as the whole walk never stops it."""
        return self.smoothed_attack(batch, noise, steps * self.options.step_size, steps, travel=1)

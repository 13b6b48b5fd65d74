from dataclasses import replace

from torch import Tensor

from geoviz.evaluation.attacks.threat import per_row
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import SmoothMixOptions


class SmoothMix(noisy.NoisyBase):
    """Confidence should fall along the way to a distant adversarial example (Jeong et al.)."""

    Options = SmoothMixOptions

    @staticmethod
    def cost(options: SmoothMixOptions) -> float:
        return options.copies * (2.2 + 0.8 * options.steps)

    def loss(self, batch: Batch) -> Tensor:
        noise = self.noise(batch)
        options = self.options
        first = far = self._attacked(batch, noise, 1)
        if options.steps > 1:
            far = self._attacked(replace(batch, inputs=first), noise, options.steps - 1)
        near = first if options.one_step else batch.inputs
        log_p = self.log_p(near, noise)
        mean = log_p.exp().mean(dim=0)
        share = self.uniform(len(near)) / 2
        target = (1 - share[:, None]) * mean + share[:, None] / batch.classes
        mix_loss = noisy.divergence(target, self.log_p(near.lerp(far, per_row(share, near)), noise))
        is_correct = mean.argmax(dim=1) == batch.labels
        weight = options.robust_weight * noisy.ramp(batch) * is_correct
        return (noisy.cross_entropy(log_p, batch) + weight * mix_loss).mean()

    def _attacked(self, batch: Batch, noise: Tensor, steps: int) -> Tensor:
        """An unconstrained attack: ε is the sum of the steps, so the projection never binds."""
        return self.smoothed_attack(batch, noise, steps * self.options.step_size, steps, travel=1)

from torch import Tensor

from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import SmoothAdvOptions


class SmoothAdv(noisy.NoisyBase):
    """Adversarial training of the smoothed classifier (Salman et al.)."""

    Options = SmoothAdvOptions

    def loss(self, batch: Batch) -> Tensor:
        noise = self.noise(batch)
        options = self.options
        worst = self.smoothed_attack(batch, noise, options.eps * noisy.ramp(batch), options.steps, travel=2)
        return noisy.cross_entropy(self.log_p(worst, noise), batch).mean()

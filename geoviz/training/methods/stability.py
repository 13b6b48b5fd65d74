import torch
from torch import Tensor

from geoviz.training.methods.method import Batch
from geoviz.training.methods.noisy import NoisyBase, cross_entropy
from geoviz.training.methods.options import StabilityOptions


class Stability(NoisyBase):
    """Stability training: a noisy copy should get the clean input's prediction (Li et al.)."""

    Options = StabilityOptions

    @staticmethod
    def cost(options: StabilityOptions) -> float:
        return 2.1

    def loss(self, batch: Batch) -> Tensor:
        noise = self.noise(batch, 1)
        clean, noisy = self.log_p(batch.inputs, torch.cat([torch.zeros_like(noise), noise]))
        return (cross_entropy(clean, batch) - self.options.robust_weight * (clean.exp() * noisy).sum(dim=1)).mean()

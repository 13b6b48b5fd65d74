from pydantic import Field
from torch import Tensor

from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch


class ConsistencyOptions(noisy.NoiseOptions):
    copies: int = noisy.copies_field(2, least=2)
    robust_weight: float = noisy.weight_field(5.0)
    entropy_weight: float = Field(0.5, ge=0, le=100, title="Entropy weight, η", description="Keeps answers sharp.")


class Consistency(noisy.NoisyBase):
    """Noisy copies of an input should all get the same prediction (Jeong and Shin)."""

    Options = ConsistencyOptions

    def loss(self, batch: Batch) -> Tensor:
        options = self.options
        log_p = self.log_p(batch.inputs, self.noise(batch))
        log_mean = noisy.log_mean(log_p)
        losses = noisy.cross_entropy(log_p, batch) + options.robust_weight * noisy.divergence(log_mean.exp(), log_p)
        return losses.mean() - options.entropy_weight * (log_mean.exp() * log_mean).sum(dim=1).mean()

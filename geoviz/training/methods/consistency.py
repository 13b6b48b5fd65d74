from torch import Tensor

from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import ConsistencyOptions


class Consistency(noisy.NoisyBase):
    """Noisy copies of an input should all get the same prediction (Jeong and Shin)."""

    Options = ConsistencyOptions

    def loss(self, batch: Batch) -> Tensor:
        options = self.options
        if batch.done < options.gaussian_share:
            return noisy.cross_entropy(self.log_p(batch.inputs, self.noise(batch, copies=1)), batch).mean()
        log_p = self.log_p(batch.inputs, self.noise(batch, antithetic=options.antithetic))
        log_mean = noisy.log_mean(log_p)
        losses = noisy.cross_entropy(log_p, batch) + options.robust_weight * noisy.divergence(log_mean.exp(), log_p)
        return losses.mean() - options.entropy_weight * (log_mean.exp() * log_mean).sum(dim=1).mean()

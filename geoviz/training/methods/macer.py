import torch
from torch import Tensor

from geoviz.devices import fully_supported
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import MacerOptions


class Macer(noisy.NoisyBase):
    """MACER: maximises a soft estimate of the certified radius (Zhai et al.)."""

    Options = MacerOptions

    def loss(self, batch: Batch) -> Tensor:
        options = self.options
        log_p = self.log_p(batch.inputs, self.noise(batch))
        classification_loss = noisy.cross_entropy(noisy.log_mean(log_p), batch).mean()
        if batch.done < options.delay:
            return classification_loss
        probabilities, classes = (options.sharpness * log_p).softmax(dim=2).mean(dim=0).topk(2, dim=1)
        counted = (classes[:, 0] == batch.labels) & (probabilities[:, 0] < 1) & (probabilities[:, 1] > 1e-30)
        # Masked before the quantile, whose gradient is infinite at 0 and 1.
        top_two = probabilities.where(counted[:, None], 0.5)
        first, second = torch.special.ndtri(fully_supported(top_two)).to(top_two.device).T
        shortfall = (options.hinge - first + second).relu() * counted
        return classification_loss + options.robust_weight * options.sigma / 2 * shortfall.mean()

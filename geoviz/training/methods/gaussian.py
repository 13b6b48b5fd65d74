from torch import Tensor

from geoviz.training.methods.method import Batch
from geoviz.training.methods.noisy import NoisyBase, cross_entropy
from geoviz.training.methods.options import GaussianOptions


class Gaussian(NoisyBase):
    """Training under Gaussian noise, which prepares a model for certification (Cohen et al.)."""

    Options = GaussianOptions

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.log_p(batch.inputs, self.noise(batch)), batch).mean()

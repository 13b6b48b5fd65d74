import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from geoviz.settings import Settings
from geoviz.training.methods.method import Base, Batch


class NoiseOptions(Settings):
    sigma: float = Field(0.5, ge=0, le=100, title="Noise σ", description="Training noise, in pixel units.")


class Gaussian(Base):
    """Training under Gaussian noise, which prepares a model for certification."""

    Options = NoiseOptions

    @staticmethod
    def cost(options: NoiseOptions) -> float:
        return 1.1

    def loss(self, batch: Batch) -> Tensor:
        noise = torch.randn(batch.inputs.shape, generator=self.context.generator, device=batch.inputs.device)
        return F.cross_entropy(self.context.model(batch.inputs.add(noise, alpha=self.options.sigma)), batch.targets)

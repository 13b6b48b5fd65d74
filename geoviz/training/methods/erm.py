from torch import Tensor
from torch.nn import functional as F

from geoviz.training.methods.method import Base, Batch


class ERM(Base):
    """Ordinary training."""

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.context.model(batch.inputs), batch.targets)

"""A model's loss on the barycenters of several classes."""

from torch import Tensor, nn

from geoviz.evaluation.geodesic import frame_logits
from geoviz.transport.barycenters import Barycenters


def barycenter_losses(model: nn.Module, barycenters: Barycenters, classes: Tensor, weights: Tensor) -> Tensor:
    """The mean mixed-label loss at each row of `weights`."""
    log_p = frame_logits(model, barycenters.at(weights)).log_softmax(dim=2)[:, :, classes.cpu()]
    return -(weights.cpu() * log_p.mean(dim=1)).sum(dim=1)

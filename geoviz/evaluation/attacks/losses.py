"""What the attacks climb: a value for each row, from logits and labels."""

from collections.abc import Callable

import torch
from torch import Tensor

Forward = Callable[[Tensor], Tensor]


def _own_and_others(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    return logits.gather(1, labels[:, None]).squeeze(1), logits.scatter(1, labels[:, None], -torch.inf)


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """Rises with the cross-entropy and has its gradient's direction, but doesn't vanish on confident logits."""
    own, others = _own_and_others(logits, labels)
    return others.logsumexp(dim=1) - own


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    own, others = _own_and_others(logits, labels)
    return others.amax(dim=1) - own


def targeted_ratio(logits: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
    """The targeted DLR loss, which no scaling of the logits changes. Under four classes it is the plain gap."""
    gap = (logits.gather(1, targets[:, None]) - logits.gather(1, labels[:, None])).squeeze(1)
    if logits.shape[1] < 4:
        return gap
    top = logits.topk(4, dim=1).values
    return gap / (top[:, 0] - (top[:, 2] + top[:, 3]) / 2 + 1e-12)


def clearly_wrong(logits: Tensor, labels: Tensor, rounding: float) -> Tensor:
    """Wrong by more than rounding, so that it stays wrong in a batch of another size."""
    return ~(margin(logits, labels) <= rounding * logits.nan_to_num(0, 0, 0).abs().amax(dim=1))


def input_gradient(forward: Forward, inputs: Tensor, loss: Forward) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, each row's loss and its gradient in the inputs. No parameter's `.grad` is touched."""
    with torch.enable_grad():
        inputs = inputs.detach().requires_grad_()
        logits = forward(inputs)
        values = loss(logits)
        if not values.requires_grad:
            return logits, values, torch.zeros_like(inputs)
        (gradient,) = torch.autograd.grad(values.sum(), inputs, materialize_grads=True)
    return logits.detach(), values.detach(), gradient

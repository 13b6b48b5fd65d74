"""Finding the last linear layer of anybody's network, and refitting it by ridge regression."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from geoviz.models.calling import evaluating

# Both count as so many examples that want no change. So a handful of examples changes little.
_WEIGHT_PENALTY = 4  # times the features' total variance
_BIAS_PENALTY = 8


class LinearCall(NamedTuple):
    features: Tensor
    weight: Tensor
    bias: Tensor | None = None

    @property
    def outputs(self) -> Tensor:
        return F.linear(self.features, self.weight, self.bias)


class _LastLinear(TorchFunctionMode):
    call: LinearCall | None = None

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear and not kwargs:
            self.call = LinearCall(*args)
        return func(*args, **(kwargs or {}))


@torch.no_grad()
def last_linear(model: nn.Module, inputs: Tensor) -> LinearCall | None:
    """From a pass in eval mode. None unless it takes one row an input, and has weights of its own."""
    with evaluating(model), _LastLinear() as last:
        model(inputs.clone())
    call = last.call
    if call is None or call.features.shape[:-1] != (len(inputs),):
        return None
    if not (isinstance(call.weight, nn.Parameter) and isinstance(call.bias, nn.Parameter | None)):
        return None
    return call._replace(features=call.features.float())


@torch.no_grad()
def refit(layer: LinearCall, targets: Tensor) -> None:
    """Changes the layer in place, so that its outputs come nearer to the targets."""
    features = layer.features.cpu().double()
    errors = (targets - layer.outputs).cpu().double()
    count = len(features)
    mean = features.mean(dim=0) if layer.bias is not None else torch.zeros_like(features[0])
    centred = features - mean
    penalty = _WEIGHT_PENALTY * centred.square().sum() / count + 1e-12
    # Solved over the examples, since a layer may have many more features.
    change = torch.linalg.solve(centred @ centred.T + penalty * torch.eye(count), errors).T @ centred
    layer.weight.add_(change.to(layer.weight))
    if layer.bias is not None:
        layer.bias.add_((errors.sum(dim=0) / (count + _BIAS_PENALTY) - change @ mean).to(layer.bias))

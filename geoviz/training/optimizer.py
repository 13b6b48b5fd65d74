"""The optimiser, its schedule and its saved state."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from geoviz.training.config import TrainConfig
from geoviz.training.soap import Soap
from geoviz.training.weight_sizes import parameters_by_scale

_WARM_UP = {"one-cycle": 0.15, "linear": 0.05}  # of the run
_SHORT_MEMORY = (0.8, 0.95)  # AdamW's usual betas remember a fine-tuning's first, large gradients to its end.


def build_optimizer(model: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    if config.optimizer == "sgd":
        return torch.optim.SGD(model.parameters(), config.lr, momentum=0.9, weight_decay=config.weight_decay)
    if config.optimizer == "soap":
        return Soap(model.parameters(), config.lr, config.weight_decay)
    if config.optimizer == "scaled-adamw":
        groups = [{"params": weights, "scale": scale} for scale, weights in parameters_by_scale(model).items()]
        return torch.optim.AdamW(groups, config.lr, _SHORT_MEMORY, weight_decay=config.weight_decay, fused=True)
    return torch.optim.AdamW(model.parameters(), config.lr, weight_decay=config.weight_decay, fused=True)


def set_learning_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get("scale", 1)


def learning_rate(config: TrainConfig, done: float) -> float:
    """The rate when this share of the run is done. A function of that alone, so there is no state to save."""
    if config.schedule == "steps":
        return float(config.lr * 0.1 ** math.floor(3 * done))
    warm_up = _WARM_UP[config.schedule]
    if done < warm_up:
        return config.lr * (0.05 + 0.95 * done / warm_up)
    if config.schedule == "linear":
        return config.lr * max(0, 1 - done) / (1 - warm_up)
    return config.lr * (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = optimizer.state_dict()["state"]
    return {f"{index}.{name}": value for index, entries in state.items() for name, value in entries.items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [weights for group in optimizer.param_groups for weights in group["params"]]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        index, name = key.split(".")
        # The fused step walks raw memory, so a moment needs its parameter's layout, which the file doesn't keep.
        weight = parameters[int(index)]
        state[int(index)][name] = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})

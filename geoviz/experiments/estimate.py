"""How long a run will take on this machine."""

import math
import time
from functools import cache

import torch

from geoviz.data.dataset import InputSpec
from geoviz.devices import pick_device
from geoviz.models.architectures import build_backbone
from geoviz.training.config import TrainConfig
from geoviz.training.methods import METHODS

_OVERHEAD = 1.3  # the optimiser, batching and the checks between epochs


def estimated_seconds(config: TrainConfig, spec: InputSpec, examples: int) -> float:
    cost = math.prod(METHODS[name].cost(options) for name, options in config.method_options().items())
    return (
        _OVERHEAD * cost * config.epochs * examples * (1 - config.validation) * _seconds_an_example(config.arch, spec)
    )


@cache
def _seconds_an_example(arch: str, spec: InputSpec) -> float:
    device = pick_device()
    network = build_backbone(arch, spec).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    size, fastest = 8, math.inf
    for _ in range(5):
        inputs, started = torch.rand(size, *spec.shape, device=device), time.perf_counter()
        network(inputs).sum().backward()
        next(network.parameters()).grad.sum().item()  # Waits for a GPU.
        seconds = time.perf_counter() - started
        fastest = min(fastest, seconds / size)
        if seconds > 0.1:
            break
        size = min(128, size * 4)
    return fastest

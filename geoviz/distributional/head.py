"""The head that turns a feature map into negative distances."""

import math

import torch
from torch import Tensor, nn

from geoviz.distributional.bures import bures_squared
from geoviz.distributional.settings import WdcSettings


def class_targets(classes: int, rank: int, size: int) -> Tensor:
    """Each class's M, of trace `rank`. Orthogonal to each other where they fit, and otherwise random and centred."""
    if classes * rank <= size:
        return nn.init.orthogonal_(torch.empty(classes * rank, size)).view(classes, rank, size)
    targets = torch.rand(classes, rank, size) - 0.5
    return targets * math.sqrt(rank) / targets.flatten(1).norm(dim=1)[:, None, None]


class WdcHead(nn.Module):
    """Reads (inputs, channels, ...) maps, whose positions or points are the rows of a cloud."""

    targets: Tensor

    def __init__(self, channels: int, classes: int, settings: WdcSettings) -> None:
        super().__init__()
        self.project = nn.Linear(channels, settings.feature_size)
        self.temperature = settings.temperature
        self.register_buffer("targets", class_targets(classes, settings.rank, settings.feature_size))

    def clouds(self, maps: Tensor) -> Tensor:
        return self.project(maps.flatten(2).mT).float()

    def forward(self, maps: Tensor) -> Tensor:
        clouds = self.clouds(maps)
        with torch.autocast(clouds.device.type, enabled=False):
            # Bures ignores the mean. Its term is the same for all classes, and pulls the cloud to the origin.
            offset = clouds.mean(dim=1).square().sum(dim=1, keepdim=True)
            return -(offset + bures_squared(clouds, self.targets)) / self.temperature

"""Huang et al.'s DenseNet-121, with the 3x3 stem that small images need."""

import torch
from torch import Tensor, nn

from geoviz.models.networks.resnet import norm_relu_conv, pooled

_GROWTH = 32


class Dense(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*norm_relu_conv(inputs, 4 * _GROWTH, 1), *norm_relu_conv(4 * _GROWTH, _GROWTH, 3))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.branch(x)], dim=1)


def densenet121(shape: tuple[int, ...]) -> nn.Sequential:
    width = 2 * _GROWTH
    stages: list[nn.Module] = [nn.Conv2d(shape[0], width, 3, padding=1, bias=False)]
    for block, depth in enumerate((6, 12, 24, 16)):
        layers = [Dense(width + _GROWTH * i) for i in range(depth)]
        width += _GROWTH * depth
        if block < 3:
            stages.append(nn.Sequential(*layers, *norm_relu_conv(width, width // 2, 1), nn.AvgPool2d(2)))
            width //= 2
        else:
            stages.append(nn.Sequential(*layers, nn.BatchNorm2d(width), nn.ReLU()))
    return nn.Sequential(*stages, pooled())

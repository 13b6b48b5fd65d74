"""Small networks, each as a sequence of stages."""

import math

from torch import nn

from geoviz.models.networks.resnet import conv_norm, pooled


def lenet5(shape: tuple[int, ...]) -> nn.Sequential:
    """61,706 parameters on MNIST, with its head."""
    channels, height, width = shape
    features = 16 * ((height // 2 - 4) // 2) * ((width // 2 - 4) // 2)
    return nn.Sequential(_conv(channels, 6, padding=2), _conv(6, 16), _dense(features, 120), _dense(120, 84))


def lenet(shape: tuple[int, ...]) -> nn.Sequential:
    """431,080 parameters on MNIST, with its head."""
    channels, height, width = shape
    features = 50 * (((height - 4) // 2 - 4) // 2) * (((width - 4) // 2 - 4) // 2)
    return nn.Sequential(_conv(channels, 20), _conv(20, 50), _dense(features, 500))


def mlp(shape: tuple[int, ...], width: int = 256) -> nn.Sequential:
    return nn.Sequential(_dense(math.prod(shape), width), _dense(width, width))


def convnet(shape: tuple[int, ...]) -> nn.Sequential:
    stages = [
        conv_norm(shape[0], 16, size=5, stride=2),
        conv_norm(16, 32, size=3, stride=2),
        conv_norm(32, 48, size=3, stride=1),
        conv_norm(48, 64, size=3, stride=1),
    ]
    return nn.Sequential(*(nn.Sequential(*layers, nn.ReLU()) for layers in stages), pooled())


def wide_convnet(shape: tuple[int, ...]) -> nn.Sequential:
    """For heavy noise, which drowns the detail that averaging to half the side loses."""
    stem = nn.AvgPool2d(2), nn.Conv2d(shape[0], 64, 4, stride=2, padding=1, bias=False), nn.BatchNorm2d(64)
    last = nn.Conv2d(128, 256, 3, bias=False), nn.BatchNorm2d(256)
    stages = [stem, conv_norm(64, 64, size=3, stride=1), conv_norm(64, 128, size=3, stride=2), last]
    return nn.Sequential(*(nn.Sequential(*layers, nn.SiLU()) for layers in stages), pooled())


def _conv(inputs: int, outputs: int, padding: int = 0) -> nn.Sequential:
    # Max pooling commutes with ReLU, and leaves it a quarter of the work.
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU())


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs), nn.ReLU())

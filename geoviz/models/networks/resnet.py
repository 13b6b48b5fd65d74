"""He et al.'s ResNets for small images, with the projection shortcuts of the smoothing literature."""

import itertools

from torch import Tensor, nn

_RESNET18_WIDTHS = (64, 128, 256, 512)


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + self.shortcut(x)).relu()


class PreActivated(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU())
        self.branch = nn.Sequential(_conv(inputs, width, 3, stride), *norm_relu_conv(width, width, 3))
        self.project = _conv(inputs, width, 1, stride) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        active = self.activate(x)
        return self.branch(active) + (self.project(active) if self.project else x)


def cifar_resnet(channels: int, blocks: int, widths: tuple[int, ...] = (16, 32, 64)) -> nn.Sequential:
    """The stages of a network with this many blocks at each width."""
    stages = [nn.Sequential(*conv_norm(channels, widths[0], 3, 1), nn.ReLU())]
    for inputs, width in itertools.pairwise((widths[0], *widths)):
        stages.append(nn.Sequential(*(_block(width if i else inputs, width) for i in range(blocks))))
    return nn.Sequential(*stages, pooled())


def resnet18(shape: tuple[int, ...]) -> nn.Sequential:
    return cifar_resnet(shape[0], 2, _RESNET18_WIDTHS)


def preact_resnet18(shape: tuple[int, ...]) -> nn.Sequential:
    pairs = itertools.pairwise((_RESNET18_WIDTHS[0], *_RESNET18_WIDTHS))
    stages = (nn.Sequential(PreActivated(inputs, width), PreActivated(width, width)) for inputs, width in pairs)
    closing = nn.Sequential(nn.BatchNorm2d(_RESNET18_WIDTHS[-1]), nn.ReLU())
    return nn.Sequential(_conv(shape[0], _RESNET18_WIDTHS[0], 3, 1), *stages, closing, pooled())


def pooled() -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def conv_norm(inputs: int, outputs: int, size: int, stride: int) -> tuple[nn.Module, nn.Module]:
    return _conv(inputs, outputs, size, stride), nn.BatchNorm2d(outputs)


def norm_relu_conv(inputs: int, outputs: int, size: int) -> tuple[nn.Module, ...]:
    return nn.BatchNorm2d(inputs), nn.ReLU(), _conv(inputs, outputs, size, 1)


def _block(inputs: int, width: int) -> Residual:
    stride = width // inputs
    branch = nn.Sequential(*conv_norm(inputs, width, 3, stride), nn.ReLU(), *conv_norm(width, width, 3, 1))
    return Residual(branch, nn.Identity() if stride == 1 else nn.Sequential(*conv_norm(inputs, width, 1, stride)))


def _conv(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv

"""He et al.'s ResNets for CIFAR, with the projection shortcuts of the smoothing literature."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + self.shortcut(x)).relu()


def cifar_resnet(channels: int, blocks_per_stage: int) -> nn.Sequential:
    """The stages of a network of depth 6 * blocks_per_stage + 2."""
    stages = [nn.Sequential(*_conv_norm(channels, 16, 3, 1), nn.ReLU())]
    for inputs, width in ((16, 16), (16, 32), (32, 64)):
        stages.append(nn.Sequential(*(_block(width if i else inputs, width) for i in range(blocks_per_stage))))
    return nn.Sequential(*stages, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))


def _block(inputs: int, width: int) -> Residual:
    stride = width // inputs
    branch = nn.Sequential(*_conv_norm(inputs, width, 3, stride), nn.ReLU(), *_conv_norm(width, width, 3, 1))
    return Residual(branch, nn.Identity() if stride == 1 else nn.Sequential(*_conv_norm(inputs, width, 1, stride)))


def _conv_norm(inputs: int, outputs: int, size: int, stride: int) -> tuple[nn.Module, nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv, nn.BatchNorm2d(outputs)

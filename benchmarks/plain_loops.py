"""What a researcher would write without geoviz, and networks to run it on."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.timing import DEVICE
from geoviz.data.dataset import InputSpec
from geoviz.models.classifier import Classifier, ModelCard

SIGMA = 0.5
GREY = (1, 28, 28)
COLOUR = (3, 32, 32)
PHOTO = (3, 224, 224)


def ours(arch: str, shape: tuple[int, ...]) -> nn.Module:
    spec = InputSpec.of(torch.zeros(1, *shape))
    return Classifier(ModelCard(arch=arch, spec=spec, class_names=tuple("0123456789"), data=""))


def in_layout(model: nn.Module, layout: torch.memory_format) -> nn.Module:
    model = copy.deepcopy(model)
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = torch.empty(parameter.shape, device=DEVICE, memory_format=layout).copy_(parameter)
    return model


@torch.no_grad()
def plain_votes(model: nn.Module, image: Tensor, n: int, batch_size: int) -> None:
    for done in range(0, n, batch_size):
        batch = image.repeat(min(batch_size, n - done), 1, 1, 1)
        model(batch + SIGMA * torch.randn_like(batch)).argmax(1).cpu().bincount()


def plain_pgd(model: nn.Module, images: Tensor, labels: Tensor, eps: float, steps: int, batch_size: int) -> Tensor:
    """In ℓ∞."""
    found = []
    for x, y in zip(images.split(batch_size), labels.split(batch_size), strict=True):
        current = x
        for _ in range(steps):
            current = current.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(F.cross_entropy(model(current), y), current)
            current = (current + 2.5 * eps / steps * gradient.sign()).clamp(x - eps, x + eps).clamp(0, 1)
        found.append(current.detach())
    return torch.cat(found)


def plain_epoch(
    model: nn.Module, optimizer: torch.optim.Optimizer, images: Tensor, labels: Tensor, method: str, batch_size: int
) -> None:
    """With the data on the device and no loss read, which is a plain loop at its best. `method` is gaussian or pgd."""
    for rows in torch.randperm(len(images), device=DEVICE).split(batch_size):
        x, y = images[rows] / 255, labels[rows]
        if method == "pgd":
            x = plain_pgd(model.eval(), x, y, eps=0.1, steps=4, batch_size=batch_size)
            model.train()
        else:
            x = x + SIGMA * torch.randn_like(x)
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()

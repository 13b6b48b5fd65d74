"""A training step against the plain loop of the same method, and the couplings' share of a geodesic epoch.

The plain loop is what the methods' repositories have: torchvision's DataLoader with ToTensor, and the usual LeNet.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.functional import to_tensor

import geoviz
from benchmarks.timing import DEVICE, seconds, show
from geoviz.data.dataset import Split
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer
from geoviz.transport.couplings import sinkhorn, squared_distances
from geoviz.views.table import Cell, Table

SIGMA = 0.5
BATCH = 128


class Digits(torch.utils.data.Dataset[tuple[Tensor, int]]):
    def __init__(self, split: Split) -> None:
        self.images = split.stored[:, 0].numpy()
        self.labels = split.labels.tolist()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return to_tensor(Image.fromarray(self.images[index])), self.labels[index]


def usual_network(arch: str) -> nn.Module:
    channels, widths = ((1, 6, 16), (400, 120, 84, 10)) if arch == "lenet5" else ((1, 20, 50), (800, 500, 10))
    layers: list[nn.Module] = []
    for a, b in itertools.pairwise(channels):
        layers += [nn.Conv2d(a, b, 5, padding=2 if b == 6 else 0), nn.ReLU(), nn.MaxPool2d(2)]
    dense = [each for a, b in itertools.pairwise(widths) for each in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers, nn.Flatten(), *dense[:-1])


def gaussian(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(model(x + SIGMA * torch.randn_like(x)), y)


def consistency(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    logits = model(torch.cat([x + SIGMA * torch.randn_like(x) for _ in range(2)]))
    mean = torch.stack([each.softmax(dim=1) for each in logits.chunk(2)]).mean(dim=0)
    agreement = F.kl_div(logits.log_softmax(dim=1), mean.repeat(2, 1), reduction="batchmean")
    return F.cross_entropy(logits, y.repeat(2)) + 5 * agreement - 0.5 * (mean * mean.log()).sum(dim=1).mean()


def smoothadv(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    noise = SIGMA * torch.randn(4, *x.shape, device=DEVICE)
    change = torch.zeros_like(x)
    for _ in range(10):
        votes = model((x + change.requires_grad_() + noise).flatten(0, 1)).softmax(dim=1).view(4, len(x), -1)
        (gradient,) = torch.autograd.grad(F.nll_loss(votes.mean(dim=0).log(), y), change)
        change = (change.detach() + 0.2 * F.normalize(gradient.flatten(1)).view_as(x)).renorm(2, 0, 1)
        change = (x + change).clamp(0, 1) - x
    return F.cross_entropy(model((x + change + noise).flatten(0, 1)), y.repeat(4))


def mixup(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    share = float(torch.rand(()))
    other = torch.randperm(len(x), device=DEVICE)
    logits = model(share * x + (1 - share) * x[other])
    return share * F.cross_entropy(logits, y) + (1 - share) * F.cross_entropy(logits, y[other])


PLAIN: dict[str, tuple[Callable[[nn.Module, Tensor, Tensor], Tensor], int]] = {
    "erm": (lambda model, x, y: F.cross_entropy(model(x), y), 20),
    "gaussian": (gaussian, 20),
    "consistency": (consistency, 12),
    "smoothadv": (smoothadv, 1),
    "mixup": (mixup, 20),
}


def trainer_for(**settings: Any) -> Trainer:
    config = TrainConfig(batch_size=BATCH, epochs=10, validation=0.002, sigma=SIGMA, **settings)
    trainer = Trainer(config, geoviz.load_dataset().to(DEVICE), Store.default(), watching=False)
    finish(trainer.prepare())
    return trainer


def compared(arch: str, method: str) -> list[Cell]:
    loss, steps = PLAIN[method]
    if DEVICE.type != "cpu":
        steps *= 3
    network = usual_network(arch).to(DEVICE)
    digits = Digits(geoviz.load_dataset().train.limited(steps * BATCH))
    optimizer = torch.optim.AdamW(network.parameters())

    def plain_epoch() -> None:
        for x, y in torch.utils.data.DataLoader(digits, BATCH, shuffle=True):
            optimizer.zero_grad()
            loss(network, x.to(DEVICE), y.to(DEVICE)).backward()
            optimizer.step()

    trainer = trainer_for(arch=arch, method=method, train_limit=steps * BATCH, compile=DEVICE.type == "cuda")
    times = [(seconds(plain_epoch), seconds(lambda: finish(trainer.train_epoch()))) for _ in range(3)]
    plain, own = (1000 * min(each) / steps for each in zip(*times, strict=True))
    return [arch, method, plain, own, plain / own]


def coupling_share(arch: str, coupling: str) -> list[Cell]:
    trainer = trainer_for(arch=arch, method="gaussian+geodesic", coupling=coupling)
    pairing = min(seconds(lambda: finish(trainer.methods["geodesic"].start_epoch(0))) for _ in range(3))
    return [arch, coupling, pairing / (seconds(lambda: finish(trainer.train_epoch())) - pairing)]


def against_pot() -> list[Cell]:
    """Ten couplings of 256 digits to the same marginal error. POT's is the L2 norm, so it gets ours over √n."""
    import ot

    digits = geoviz.load_dataset().train.limited(5120).inputs().view(2, 10, 256, -1)
    costs = squared_distances(digits[0], digits[1])
    costs /= costs.amax(dim=(1, 2), keepdim=True)
    uniform = torch.full((256,), 1 / 256)
    solve = partial(ot.sinkhorn, uniform, uniform, reg=0.01, method="sinkhorn_log", stopThr=1e-3 / 16)
    ways = (lambda: [solve(cost) for cost in costs], lambda: sinkhorn(costs, 0.01))
    theirs, own = (1000 * min(seconds(way) for _ in range(3)) for way in ways)
    return [theirs, own, theirs / own]


def main() -> None:
    columns = ["Network", "Method", "Plain loop, ms", "geoviz, ms", "Times as fast"]
    rows = [compared(arch, method) for arch in ("lenet5", "lenet") for method in PLAIN]
    show(f"A step of {BATCH} digits", Table(columns, rows, dict.fromkeys(columns[2:], ".1f") | {columns[4]: ".2f"}))
    rows = [coupling_share(arch, coupling) for arch in ("lenet5", "lenet") for coupling in ("exact", "entropic")]
    show("Couplings, as a share of the steps", Table(["Network", "Coupling", "Share"], rows, {"Share": ".1%"}))
    show("Sinkhorn", Table(["POT, ms", "geoviz, ms", "Times as fast"], [against_pot()]))


if __name__ == "__main__":
    main()

"""Samples a second at fixed n: geoviz against ART and a plain loop, each peer at its best batch size.

geoviz's time is that of a whole `geoviz.certify` call, set-up included. Weights are random: speed ignores them.
"""

import logging
from collections.abc import Callable
from functools import partial

import torch
import torchvision
from art.estimators.certification.randomized_smoothing import PyTorchRandomizedSmoothing
from torch import Tensor, nn

import geoviz
from benchmarks.plain_loops import COLOUR, GREY, SIGMA, in_layout, ours, plain_votes
from benchmarks.timing import DEVICE, seconds, show
from geoviz.views.table import Cell, Table

IMAGES = 128
REPEATS = 2
BATCH_SIZES = (32, 100, 400) if DEVICE.type == "cpu" else (400, 1000, 4000, 10_000)


def two_convolutions() -> nn.Module:
    convolutions = (nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2))
    return nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


# The engine was tuned on the first three.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "lenet5": (partial(ours, "lenet5", GREY), GREY),
    "lenet": (partial(ours, "lenet", GREY), GREY),
    "resnet20": (partial(ours, "resnet20", COLOUR), COLOUR),
    "resnet110": (partial(ours, "resnet110", COLOUR), COLOUR),
    "mlp": (partial(ours, "mlp", GREY), GREY),
    "3x3 MNIST CNN": (two_convolutions, GREY),
    "ResNet-18, 64 px": (partial(torchvision.models.resnet18, num_classes=10), (3, 64, 64)),
}


def art(model: nn.Module, image: Tensor, n: int, batch_size: int) -> None:
    device = "gpu" if DEVICE.type == "cuda" else "cpu"
    peer = PyTorchRandomizedSmoothing(
        model, nn.CrossEntropyLoss(), image.shape, 10, scale=SIGMA, device_type=device, sample_size=1
    )
    peer.certify(image[None].cpu().numpy(), n=n, batch_size=batch_size)


def compare(name: str, model: nn.Module, images: Tensor) -> list[Cell]:
    last = in_layout(model, torch.channels_last)
    art(model, images[0], 100, 100)
    n = max(200, round(200 / seconds(partial(plain_votes, model, images[0], 200, 100)), -2))  # about a second's worth
    peers = [partial(art, model, images[0], int(n)), partial(plain_votes, model, images[0], int(n))]
    peers.append(partial(art, last, images[0], int(n)))
    works = [partial(peer, min(BATCH_SIZES, key=lambda size: seconds(partial(peer, size)))) for peer in peers]
    if n < 500:  # The slowest networks get fewer.
        images = images[:32]
    labels = torch.zeros(len(images))
    n_per_image = max(64, int(n) // 16)
    n0 = 16
    works.append(partial(geoviz.certify, model, images, labels, SIGMA, n=n_per_image, n0=n0))
    works.append(partial(geoviz.certify, model, images[:1], labels[:1], SIGMA, n=2 * int(n), n0=n0))
    samples = [n, n, n, len(images) * (n_per_image + n0), 2 * n + n0]
    times = zip(*([seconds(work) for work in works] for _ in range(REPEATS)), strict=True)
    by_art, by_loop, by_art_last, by_us, alone = (
        count / min(each) / 1000 for count, each in zip(samples, times, strict=True)
    )
    return [name, by_art, by_loop, by_us, by_us / by_art, by_us / by_loop, by_us / by_art_last, alone / by_art]


def main() -> None:
    logging.disable(logging.WARNING)
    # Only a job of some seconds loads the compiled convolution. Without this one, that would happen by chance.
    geoviz.certify(ours("lenet", GREY).to(DEVICE).eval(), torch.rand(IMAGES, *GREY), torch.zeros(IMAGES), SIGMA, n=4000)
    rows = []
    for name, (build, shape) in NETWORKS.items():
        model = in_layout(build().to(DEVICE).eval(), torch.contiguous_format)
        images = geoviz.load_dataset().test.limited(IMAGES).inputs() if shape == GREY else torch.rand(IMAGES, *shape)
        rows.append(compare(name, model, images.to(DEVICE)))
    columns = ["Network", "ART", "Loop", "geoviz", "/ ART", "/ loop", "/ ART, channels-last", "One image / ART"]
    show("Thousands of samples a second", Table(columns, rows, dict.fromkeys(columns, ".2f")))


if __name__ == "__main__":
    main()

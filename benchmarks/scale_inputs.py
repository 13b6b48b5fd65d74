"""Generated inputs of chosen sizes: data sets, a 100 MB checkpoint and a store full of runs."""

import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import geoviz
from geoviz.paths import ASSETS


def write_data(path: Path, classes: int, images: int, side: int) -> None:
    """Each class is a coarse colour pattern under noise. A path with no suffix becomes a folder of PNG files."""
    random = np.random.default_rng(0)
    labels = np.arange(images) % classes
    patterns = random.integers(0, 192, (classes, 4, 4, 3), np.uint8).repeat(side // 4, 1).repeat(side // 4, 2)
    pixels = patterns[labels] + random.integers(0, 64, (images, side, side, 3), np.uint8)
    if path.suffix:
        np.savez(path, x=pixels, y=labels)
        return
    for number, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path / str(label) / f"{number}.png", compress_level=0)


def write_checkpoint(path: Path, megabytes: int) -> None:
    """A wide MLP for digits: random features, under a last layer fitted by least squares."""
    torch.manual_seed(0)
    width = megabytes * 2**18 // (784 + 500)
    train = geoviz.load_dataset().train.limited(3000)
    body = nn.Sequential(nn.Flatten(), nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 500), nn.ReLU())
    last = nn.Linear(500, 10)
    model = nn.Sequential(*body, last)
    with torch.no_grad():
        features = body(train.inputs())
        targets = 10.0 * nn.functional.one_hot(train.labels)
        last.weight.copy_(torch.linalg.solve(features.T @ features + 1e-2 * torch.eye(500), features.T @ targets).T)
        last.bias.zero_()
    torch.save(model.state_dict(), path)


def fill_store(home: Path, runs: int) -> None:
    originals = sorted((ASSETS / "gallery" / "runs").glob("mnist-g*"))
    for number in range(runs):
        shutil.copytree(originals[number % len(originals)], home / "runs" / f"run-{number}")

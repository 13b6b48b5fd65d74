"""The candidates for hardening's recipes, each for the same processor time, measured on held-out training examples.

Usage: python -m benchmarks.harden_recipes noise|linf|l2|damage MINUTES MODEL DATA [CANDIDATE ...]
MODEL is a stored id. A candidate is JSON with the settings in which it differs from the recipe.
"""

import json
import sys
import time
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import geoviz
from benchmarks.timing import show
from geoviz.evaluation.everyday_damage import corrupted, kinds_for
from geoviz.library.opening import open_subject
from geoviz.models.calling import logits_of
from geoviz.models.classifier import Classifier
from geoviz.reports.hardening_recipes import recipe, with_sizes
from geoviz.reports.settings import HardenSettings
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer
from geoviz.views.table import Cell, Table

DRAWS = 10


def under_noise(model: Classifier, images: Tensor, labels: Tensor, sigma: float) -> dict[str, float]:
    """An estimate, and no certificate: the radius is σ times the margin's mean over its standard deviation."""
    margins = []
    for _ in range(DRAWS):
        logits = logits_of(model, images + sigma * torch.randn_like(images))
        best_other = logits.scatter(1, labels[:, None], -torch.inf).amax(dim=1)
        margins.append(logits.gather(1, labels[:, None])[:, 0] - best_other)
    std, mean = torch.std_mean(torch.stack(margins), dim=0)
    return {f"r = {k * sigma:g}": float((mean / std > k + 0.1).float().mean()) for k in (0, 1, 2)}


def under_damage(model: Classifier, images: Tensor, labels: Tensor) -> dict[str, float]:
    """Four damaged copies of each image, which go round the kinds and the everyday severities."""
    kinds = kinds_for(images.shape[1])
    generator = torch.Generator().manual_seed(0)
    copies = [
        corrupted(image[None], kinds[(row + 5 * copy) % len(kinds)], 1 + (row + copy) % 3, generator)
        for copy in range(4)
        for row, image in enumerate(images)
    ]
    return {"Damaged": float((logits_of(model, torch.cat(copies)).argmax(dim=1) == labels.repeat(4)).float().mean())}


def measure(trainer: Trainer, settings: HardenSettings) -> dict[str, float]:
    model, images, labels = trainer.model.eval(), trainer.validation.inputs(), trainer.validation.labels
    torch.manual_seed(0)
    if settings.sigma:
        return under_noise(model, images, labels, settings.sigma)
    if settings.against == "damage":
        return under_damage(model, images, labels)
    attacked = geoviz.attack(model, images, labels, norm=settings.against, eps=settings.eps, steps=20)
    return {"Under PGD": attacked.robust_accuracy}


def main(against: str, minutes: str, model: str, data: str, *candidates: str) -> None:
    store = Store.default()
    subject = finish(open_subject(store, model, data, device="cpu"))
    settings = with_sizes(HardenSettings(against=against, minutes=minutes), subject)
    held_out = min(0.25, 500 / len(subject.data.train))
    common: dict[str, Any] = recipe(subject, settings).model_dump() | {"epochs": 1, "validation": held_out}
    rows: list[list[Cell]] = []
    for candidate in ("{}", *candidates):
        config = TrainConfig(**common | json.loads(candidate))
        trainer = Trainer(config, subject.data, store, watching=False, given=subject.model)
        finish(trainer.prepare())
        finish(trainer.train_epoch())
        figures = {"Clean": trainer.history.epochs[-1].accuracy} | measure(trainer, settings)
        rows.append([candidate, trainer.history.epochs[-1].steps, *(f"{each:.1%}" for each in figures.values())])
    show(f"Hardening {model} against {against}", Table(["Candidate", "Steps", *figures], rows))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with mock.patch("time.monotonic", time.process_time):  # Other programs then take nothing from a candidate.
        main(*sys.argv[1:])

"""Accuracy under DeepWDC's perturbations, and on CIFAR-10-C."""

from pathlib import Path

import torch
from torch import Tensor, nn

from geoviz.data.catalog import CATALOG
from geoviz.data.cifar10c import corrupted_splits
from geoviz.data.classes import list_classes, possible_orders
from geoviz.data.dataset import Split, as_float
from geoviz.devices import seeded_generator
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.evaluation.deepwdc_suites import Perturbation
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.models.classifier import Classifier
from geoviz.steps import Progress, Steps


def perturbed_hits(model: nn.Module, split: Split, perturbation: Perturbation, seed: int = 0) -> Tensor:
    """Whether each example is still right. One seed gives every model, on every device, the same inputs."""
    if isinstance(model, Classifier) and perturbation.points and model.card.arch.startswith("mlp"):
        raise UserError("A perturbation resamples a cloud's points, and an MLP takes a fixed number. Use a PointNet.")
    generator = seeded_generator("cpu", seed)
    device = device_of(model)
    batches = (perturbation(as_float(some.cpu()), generator).to(device) for some in split.batches(256))
    return torch.cat([top_class(logits_of(model, batch)).cpu() for batch in batches]) == split.labels.cpu()


def cifar10c_accuracies(model: Classifier, folder: Path, limit: int | None) -> Steps[dict[str, list[float]]]:
    """Each corruption's accuracy at the five severities."""
    if (model.spec.shape, len(model.card.class_names)) != ((3, 32, 32), 10):
        raise UserError("CIFAR-10-C needs a model of CIFAR-10: 32x32 colour images in ten classes.")
    card = model.card
    orders = possible_orders(
        CATALOG["cifar10"].class_names, "list", 10, card.class_names if card.class_names_from else None
    )
    if not orders:
        raise UserError(
            f"CIFAR-10-C has the classes {list_classes(CATALOG['cifar10'].class_names)}, but the model's outputs are "
            f"{list_classes(card.class_names)}. If they are the same, give them those names (--class-names)."
        )
    outputs = torch.tensor(orders[0].outputs)
    found: dict[str, list[float]] = {}
    for name, severity, split in corrupted_splits(folder, limit):
        split = Split(split.stored, outputs[split.labels])
        found.setdefault(name, []).append(accuracy(model, split.to(device_of(model))))
        yield Progress(stage=f"CIFAR-10-C, {name}", fraction=severity / 5)
    return found

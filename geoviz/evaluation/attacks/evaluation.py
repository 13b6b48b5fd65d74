"""Running attacks over a set of inputs. The model itself judges each result, so no attack grades its own work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data.dataset import as_float
from geoviz.devices import seeded_generator
from geoviz.evaluation.accuracy import share, wilson_interval
from geoviz.evaluation.attacks import pgd
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models import borrowing
from geoviz.steps import Progress, Steps, finish

Search = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class AttackResult:
    """Tensors have a row an input. An input that was wrong to begin with is left as it was."""

    adversarial: Tensor
    predictions: Tensor  # on the adversarial inputs
    clean_predictions: Tensor
    labels: Tensor
    settings: AttackSettings

    @property
    def clean_accuracy(self) -> float:
        return share(self.clean_predictions == self.labels)

    @property
    def robust_accuracy(self) -> float:
        return share(self.predictions == self.labels)

    def summary(self) -> dict[str, Any]:
        return self.settings.model_dump() | {
            "eps": self.settings.radius,
            "images": len(self.labels),
            "clean_accuracy": self.clean_accuracy,
            "robust_accuracy": self.robust_accuracy,
            "robust_interval": wilson_interval(self.robust_accuracy, len(self.labels)),
        }


def attack(
    model: nn.Module, images: Tensor, labels: Tensor, *, device: str | torch.device | None = None, **settings: Any
) -> AttackResult:
    """Attack each image. `settings` are the fields of `AttackSettings`: attack, norm, eps, steps, restarts, seed."""
    with torch.inference_mode(False):
        return finish(attack_steps(borrowing.placed(model, device), images, labels, AttackSettings(**settings)))


def attack_steps(model: nn.Module, images: Tensor, labels: Tensor, settings: AttackSettings) -> Steps[AttackResult]:
    images, classes = borrowing.checked_inputs(model, images)
    threat = Threat(settings.norm, settings.radius, borrowing.spec_for(model, images))
    borrowing.check_bounds(threat.spec, images)
    device = borrowing.device_of(model)
    origins = as_float(images).to(device)
    labels = borrowing.checked_labels(labels, len(images), classes).to(device)
    clean = borrowing.top_class(borrowing.logits_of(model, origins))
    adversarial, predictions = origins.clone(), clean.clone()
    searches = _searches(model, threat, settings, seeded_generator(device, settings.seed)) if threat.eps else []
    for stage, search in enumerate(searches):
        standing = (predictions == labels).nonzero().flatten()
        batches = standing.split(borrowing.batch_size_for(origins)) if len(standing) else ()
        for number, rows in enumerate(batches):
            yield Progress(stage="Attacking", fraction=(stage + number / len(batches)) / len(searches))
            with borrowing.evaluating(model):
                found = threat.project(search(origins[rows], labels[rows]), origins[rows])
            adversarial[rows], predictions[rows] = found, borrowing.top_class(borrowing.logits_of(model, found))
    adversarial, predictions, clean, labels = (x.to(images.device) for x in (adversarial, predictions, clean, labels))
    return AttackResult(adversarial, predictions, clean, labels, settings)


def _searches(model: nn.Module, threat: Threat, settings: AttackSettings, generator: torch.Generator) -> list[Search]:
    if settings.attack == "fgsm":
        return [lambda x, y: pgd.search(model, x, y, x, threat, 1)]
    return [
        lambda x, y: pgd.search(model, x, y, x, threat, settings.steps),
        *[lambda x, y: pgd.search(model, x, y, threat.random_start(x, generator), threat, settings.steps)]
        * settings.restarts,
    ]

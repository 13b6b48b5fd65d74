"""Accuracy under one attack at one radius."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.evaluation.accuracy import share, wilson_interval
from geoviz.evaluation.attacks.attacker import Attacker, auto_searches, pgd_searches
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models import borrowing
from geoviz.steps import Steps, finish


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
            "steps": self.settings.step_count,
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
    attacker = Attacker(model, images, labels, settings.seed)
    if settings.attack == "auto":
        searches = auto_searches(settings.step_count, min(9, attacker.classes - 1), 5000, settings.restarts)
    else:
        searches = pgd_searches(settings.step_count, settings.restarts * (settings.attack == "pgd"))
    rows = torch.arange(len(attacker.labels), device=attacker.labels.device)
    threat = Threat(settings.norm, settings.radius, attacker.spec)
    found = yield from attacker.break_all(searches if settings.radius else [], rows, threat)
    home = torch.as_tensor(images).device
    adversarial, predictions, clean, truth = (each.to(home) for each in (*found, attacker.clean, attacker.labels))
    return AttackResult(adversarial, predictions, clean, truth, settings)

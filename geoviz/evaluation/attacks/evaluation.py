"""Accuracy under one attack at one radius."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.attacks.attacker import (
    Attacker,
    Search,
    Verdicts,
    auto_searches,
    noisy_auto_searches,
    pgd_searches,
)
from geoviz.evaluation.attacks.large_radii import other_class, radii_to_try
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.evaluation.attacks.threat import Threat
from geoviz.steps import Steps

_FINAL_DRAWS = 400


@dataclass(frozen=True, eq=False)
class AttackResult:
    """Tensors have a row an input. An input that was wrong to begin with is left as it was."""

    adversarial: Tensor
    predictions: Tensor  # on the adversarial inputs; for a model with noise of its own, its commonest answers
    clean_predictions: Tensor
    labels: Tensor
    settings: AttackSettings  # with the eps that was used
    # The share of the model's own draws on which it is right: 0 or 1, unless it has noise of its own.
    hits: Tensor
    clean_hits: Tensor
    model_draws: int  # for each of those shares

    @property
    def clean_accuracy(self) -> float:
        return float(self.clean_hits.cpu().double().mean())

    @property
    def robust_accuracy(self) -> float:
        return float(self.hits.cpu().double().mean())

    def summary(self) -> dict[str, Any]:
        return self.settings.model_dump() | {
            "eps": self.settings.radius,
            "steps": self.settings.step_count,
            "images": len(self.labels),
            "clean_accuracy": self.clean_accuracy,
            "robust_accuracy": self.robust_accuracy,
            "robust_interval": wilson_interval(self.robust_accuracy, len(self.labels)),
        }


def attack_steps(model: nn.Module, images: Tensor, labels: Tensor, settings: AttackSettings) -> Steps[AttackResult]:
    attacker = Attacker(model, images, labels, settings.seed)
    if note := settings.units_note(attacker.spec):
        warnings.warn(note, stacklevel=2)
    seemed_noisy = attacker.noisy
    adversarial, answers = yield from _worst_inputs(attacker, settings)
    if attacker.noisy and not seemed_noisy:  # It draws only on some inputs, and the attack met them.
        adversarial, answers = yield from _worst_inputs(attacker, settings)
    if attacker.noisy:
        # On fresh draws: those that picked the examples flatter them.
        clean = attacker.verdicts(attacker.origins, attacker.labels, _FINAL_DRAWS)
        changed = (adversarial != attacker.origins).any()
        attacked = attacker.verdicts(adversarial, attacker.labels, _FINAL_DRAWS) if changed else clean
    else:
        clean = Verdicts(attacker.clean, (attacker.clean == attacker.labels).float())
        attacked = Verdicts(answers, (answers == attacker.labels).float())
    home = torch.as_tensor(images).device
    return AttackResult(
        adversarial=adversarial.to(home),
        predictions=attacked.answers.to(home),
        clean_predictions=clean.answers.to(home),
        labels=attacker.labels.to(home),
        settings=settings,
        hits=attacked.hits.to(home),
        clean_hits=clean.hits.to(home),
        model_draws=_FINAL_DRAWS if attacker.noisy else 1,
    )


def _worst_inputs(attacker: Attacker, settings: AttackSettings) -> Steps[tuple[Tensor, Tensor]]:
    searches = _searches(attacker, settings)
    radii, holds_all = radii_to_try(settings.norm, settings.radius, attacker.spec, attacker.origins)
    stages = [(search, Threat(settings.norm, eps, attacker.spec)) for eps in radii for search in searches]
    if holds_all:
        swap = partial(other_class, inputs=attacker.origins, answers=attacker.clean)
        stages.append((swap, Threat(settings.norm, radii[-1], attacker.spec)))
    rows = torch.arange(len(attacker.labels), device=attacker.labels.device)
    return (yield from attacker.break_in_stages(stages, rows))


def _searches(attacker: Attacker, settings: AttackSettings) -> list[Search]:
    if settings.radius == 0:
        return []
    if settings.attack == "fgsm":
        return pgd_searches(1)
    if settings.attack == "pgd":
        return pgd_searches(settings.step_count, settings.restarts)
    if attacker.noisy:
        return noisy_auto_searches(settings.step_count, settings.restarts)
    rivals = min(9, attacker.classes - 1)
    return auto_searches(settings.step_count, rivals, queries=5000, restarts=settings.restarts)

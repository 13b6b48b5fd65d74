"""The model's answer to each example after one attack at one ε."""

from typing import Any, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from geoviz.evaluation.attacks.evaluation import AttackResult, attack_steps
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.library.opening import Subject
from geoviz.measures.defaults import default_eps
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.models.calling import placed, spec_for
from geoviz.models.class_matching import labels_as_outputs
from geoviz.steps import Steps, finish
from geoviz.store import Store

_STEP_COST = 0.5  # of a training pass
_AUTO_RUNS = 8


class Attack(AttackSettings, Measure):
    kind = "attack"
    repeatable = True
    stage = "Attacking"

    name: str = ""  # of its column in a sweep
    limit: int = Field(1000, ge=1)

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        return []  # A report has whole curves.

    @property
    def title(self) -> str:
        eps = "at the usual ε" if self.eps is None else f"{self.eps:.3g}"
        return self.name or f"{self.attack} {self.norm} {eps}, {self.step_count} steps"

    def with_defaults(self, subject: Subject) -> Self:
        eps = default_eps(self.norm, subject.data.spec, subject.model) if self.eps is None else self.eps
        return self.model_copy(update={"eps": eps, "steps": self.step_count})

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        return self.rows_of((yield from self.run(subject)), subject)

    def run(self, subject: Subject) -> Steps[AttackResult]:
        """With the attacked inputs themselves, which a measurement doesn't keep."""
        test = self.examples(subject)
        settings = AttackSettings(**self.model_dump(exclude={"name", "limit"}))
        return (yield from attack_steps(subject.model, test.stored, test.labels, settings))

    def rows_of(self, result: AttackResult, subject: Subject) -> Measurement:
        columns = {"label": result.labels, "answer": result.clean_predictions, "attacked": result.predictions}
        return Measurement.of(self.examples(subject).example_names(), columns, summary=result.summary())

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        return {self.title: Statistic.of_hits(measurement.is_right("attacked"))}

    def training_passes(self) -> float:
        runs = _AUTO_RUNS if self.attack == "auto" else 1
        return _STEP_COST * self.limit * self.step_count * runs


def attack(
    model: nn.Module, images: Tensor, labels: Tensor, *, device: str | torch.device | None = None, **settings: Any
) -> AttackResult:
    """Attack each image. `settings` are the fields of `AttackSettings`: attack, norm, eps, steps, restarts, seed."""
    checked = AttackSettings(**settings)
    if checked.eps is None:
        spec = spec_for(model, torch.as_tensor(images))
        checked = checked.model_copy(update={"eps": default_eps(checked.norm, spec, model)})
    with torch.inference_mode(False):
        model = placed(model, device)
        return finish(attack_steps(model, images, labels_as_outputs(model, images, labels), checked))

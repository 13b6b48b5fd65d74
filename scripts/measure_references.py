"""Measure the well-known models that a report on photographs is set beside.

It downloads them. Measurements are kept in the home folder, so a stopped run goes on where it was.
"""

import math
from dataclasses import replace
from functools import partial

import click
import numpy as np
import torch
from numpy.typing import NDArray

from geoviz.cli.output import show_progress
from geoviz.evaluation.accuracy import own_answers
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.curves import QUICK
from geoviz.evaluation.attacks.minimum_norm import minimum_norm
from geoviz.evaluation.attacks.threat import Threat
from geoviz.library.opening import Subject, open_subject
from geoviz.measures.attack_curve import AttackCurves, median_distance
from geoviz.measures.damage import EVERYDAY_SEVERITIES, Damage, Survival
from geoviz.measures.defaults import default_eps
from geoviz.measures.measure import Measure, measured
from geoviz.measures.measurement import Measurement
from geoviz.reports.references import MEASURED_FILE, MeasuredModel, MeasuredReferences, Robustness
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import write_record

MODELS = {
    "MobileNetV3-S": "hf:timm/mobilenetv3_small_100.lamb_in1k",
    "ConvNeXt-Atto": "hf:timm/convnext_atto.d2_in1k",
    "ResNet-18": "hf:timm/resnet18.a1_in1k",
    "ViT-Tiny": "hf:timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}
DATA = "full-size ImageNet photographs, each of another class"
METHOD = (
    "The quick report's everyday damage at severities 1 to 3 and its minimum-norm ℓ∞ attack, with seed 0, on evenly "
    "spaced images of "
    "github.com/EliSchwartz/imagenet-sample-images (every third class). The models may have trained on them."
)


class EverydayDamage(Damage):
    """Only the severities that a scorecard counts."""

    kind = "everyday_damage"
    severities = EVERYDAY_SEVERITIES


class SmallestAttack(AttackCurves):
    """The first of the quick report's attacks. The others cost three times as much, and add little on these models."""

    kind = "smallest_attack"

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        attacker = Attacker(subject.model, test.stored, test.labels, self.seed)
        threat = Threat(self.norm, math.inf, attacker.spec)
        rows = torch.arange(len(test), device=attacker.labels.device)
        found, answers = yield from attacker.break_all(
            [partial(minimum_norm, steps=QUICK.minimum_norm_steps)], rows, threat
        )
        sizes = threat.size(found - attacker.origins).tolist()
        broken = (answers != attacker.labels).tolist()
        smallest = [size if is_broken else None for size, is_broken in zip(sizes, broken, strict=True)]
        columns = {"label": test.labels, "answer": attacker.clean, "smallest attack": smallest}
        return Measurement.of(test.example_names(), columns)


def all_and_right(store: Store, subject: Subject, measure: Measure) -> tuple[Measurement, Measurement]:
    """Against the model's own answers: every row, and those whose answer is right."""
    examples = measure.examples(subject)
    answered = examples.relabelled(own_answers(subject.model, examples.stored).to(examples.device))
    measurement = show_progress(measured(store, replace(subject, data=replace(subject.data, test=answered)), measure))
    is_right = measurement.column("answer") == examples.labels.cpu().numpy()
    return measurement, rows_of(measurement, is_right)


def rows_of(measurement: Measurement, kept: NDArray[np.bool_]) -> Measurement:
    rows = np.flatnonzero(kept)
    columns = {name: [values[row] for row in rows] for name, values in measurement.columns.items()}
    return Measurement.of([measurement.examples[row] for row in rows], columns, **measurement.details)


def robustness(damage: Measurement, attack: Measurement, eps: float) -> Robustness:
    survival = Survival.of(damage)
    assert survival
    is_broken = attack.column("smallest attack") <= eps
    return Robustness(
        under_damage=survival.mean,
        damaged_images=len(damage),
        under_attack=1 - is_broken.mean(),
        median_distance=median_distance(attack),
        attacked_images=len(attack),
    )


@click.command(help=__doc__)
@click.argument("folder")
@click.option("--damaged", default=30, help="Images to damage.")
@click.option("--attacked", default=30, help="Images to attack.")
def main(folder: str, damaged: int, attacked: int) -> None:
    store = Store.default()
    models = []
    for name, source in MODELS.items():
        subject = show_progress(open_subject(store, source, folder))
        all_damaged, right_damaged = all_and_right(store, subject, EverydayDamage(limit=damaged))
        all_attacked, right_attacked = all_and_right(store, subject, SmallestAttack(norm="linf", limit=attacked))
        eps = default_eps("linf", subject.data.spec, subject.model)
        model = MeasuredModel(
            name=name,
            source=source,
            of_right_answers=robustness(right_damaged, right_attacked, eps),
            of_all_answers=robustness(all_damaged, all_attacked, eps),
        )
        click.echo(model)
        models.append(model)
    references = MeasuredReferences(
        data=DATA,
        method=METHOD,
        command=f"python -m scripts.measure_references FOLDER --damaged {damaged} --attacked {attacked}",
        versions={kind.kind: kind.version for kind in (Damage, AttackCurves)},
        eps=eps,
        models=models,
    )
    write_record(MEASURED_FILE, references)


if __name__ == "__main__":
    main()

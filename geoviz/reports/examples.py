"""Adversarial images as PNG files. The model judges each one as it is read back from its file."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from geoviz.data.dataset import Dataset, Split, as_float
from geoviz.errors import UserError
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.evaluation import AttackResult
from geoviz.evaluation.attacks.in_bytes import LEVELS, attack_in_bytes
from geoviz.evaluation.attacks.settings import Norm
from geoviz.evaluation.attacks.threat import Threat
from geoviz.library.opening import Subject
from geoviz.reports.per_image import ImageRow
from geoviz.steps import Steps, within

_STEPS = 25
_GROWTHS = (1.0, 1.15, 1.4, 2.0)  # of the smallest size before rounding, tried in turn
_TOLERANCE = 1e-5  # of float32 sizes


@dataclass(frozen=True)
class Example:
    name: str  # of the original
    label: int
    answer: int  # to the file
    size: float  # of the file's change
    png: bytes | None  # None if no attack was found that survives the rounding


@dataclass(frozen=True)
class Examples:
    """One for each right answer that an attack broke."""

    norm: Norm
    examples: list[Example]


def check_fits_a_png(data: Dataset, eps: float | None = None) -> None:
    if data.spec.kind != "image" or data.spec.shape[0] not in (1, 3):
        raise UserError(f"Examples (--examples) are grey or colour images, and {data.title} has none. Leave them out.")
    if eps is not None and eps * LEVELS < 1 - _TOLERANCE:
        raise UserError(
            f"A PNG (--examples) can't hold a change of {eps:.3g}, which is less than one of its {LEVELS} levels. "
            "Use a size (--eps) of at least 1/255."
        )


def examples_of_attack(subject: Subject, attacked: Split, result: AttackResult) -> Steps[Examples]:
    """Within the attack's own ε. Where rounding undoes one, the attack goes on from there."""
    settings = result.settings
    rows = ((result.clean_predictions == result.labels) & (result.predictions != result.labels)).nonzero().flatten()
    if len(rows) == 0:
        return Examples(settings.norm, [])
    broken = attacked.subset(rows)
    attacker = Attacker(subject.model, broken.stored, broken.labels, settings.seed)
    everything = torch.arange(len(rows), device=attacker.origins.device)
    starts = result.adversarial[rows].to(everything.device)
    threat = Threat(settings.norm, settings.radius, attacker.spec)
    found = yield from attack_in_bytes(attacker, everything, starts, threat, _STEPS)
    return Examples(settings.norm, _judged(attacker, broken, everything, found, threat))


def smallest_examples(subject: Subject, images: Sequence[ImageRow], seed: int) -> Steps[Examples]:
    """In ℓ∞, at the fewest whole levels found. A report's smallest attacks are often less than one."""
    images = [image for image in images if 0 < image.smallest_attack.get("linf", 0) < math.inf]
    if not images:
        return Examples("linf", [])
    broken = subject.data.test.subset(torch.tensor([image.position for image in images]))
    attacker = Attacker(subject.model, broken.stored, broken.labels, seed)
    smallest = attacker.origins.new_tensor([LEVELS * image.smallest_attack["linf"] for image in images])
    examples: dict[int, Example] = {}
    left = list(range(len(images)))
    for attempt, growth in enumerate(_GROWTHS):
        rows = torch.tensor(left, device=smallest.device)
        levels = (growth * smallest[rows]).ceil().maximum(smallest[rows].ceil() + attempt)
        threat = Threat("linf", levels / LEVELS, attacker.spec)
        steps = attack_in_bytes(attacker, rows, attacker.origins[rows], threat, _STEPS)
        found = yield from within(steps, "Attacking in 8 bits", start=1 - 0.3**attempt, share=0.7 * 0.3**attempt)
        examples |= zip(left, _judged(attacker, broken, rows, found, threat), strict=True)
        left = [row for row in left if examples[row].png is None]
        if not left:
            break
    return Examples("linf", list(examples.values()))


def _judged(attacker: Attacker, originals: Split, rows: Tensor, found: Tensor, threat: Threat) -> list[Example]:
    files = [_png(image) for image in found.cpu()]
    read_back = as_float(torch.stack([_pixels(file) for file in files])).to(found.device)
    labels = attacker.labels[rows]
    answers = attacker.verdicts(read_back, labels).answers
    sizes = threat.size(read_back - attacker.origins[rows])
    holds = (answers != labels) & (sizes <= threat.radius(sizes) + _TOLERANCE)
    names = originals.example_names()[rows.cpu().numpy()]
    columns = (names, labels.tolist(), answers.tolist(), sizes.tolist(), files, holds.tolist())
    return [
        Example(str(name), label, answer, size, file if is_adversarial else None)
        for name, label, answer, size, file, is_adversarial in zip(*columns, strict=True)
    ]


def _png(image: Tensor) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray((LEVELS * image).round().byte().permute(1, 2, 0).squeeze(2).numpy()).save(buffer, "PNG")
    return buffer.getvalue()


def _pixels(png: bytes) -> Tensor:
    return torch.from_numpy(np.atleast_3d(np.array(Image.open(io.BytesIO(png))))).permute(2, 0, 1)

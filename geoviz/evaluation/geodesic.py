"""The performance geodesic: a model's loss along the way from one class to another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data.dataset import InputSpec, Split
from geoviz.errors import UserError
from geoviz.evaluation.settings import MAX_PAIRS, Labels
from geoviz.models.adapter import adapted
from geoviz.models.blueprint import Rebuilt
from geoviz.models.calling import (
    batch_size_for,
    check_bounds,
    checked_inputs,
    checked_labels,
    device_of,
    logits_of,
    top_class,
)
from geoviz.settings import Record
from geoviz.steps import Progress, Steps, finish
from geoviz.transport.embeddings import Embedding, Pixels
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.settings import PairingSettings

_FRAME_VALUES = 17_000_000


def label_weight(t: Tensor, labels: Labels) -> Tensor:
    """The share of the label that belongs to the far end."""
    return t if labels == "mixed" else ((t - 0.5).sign() + 1) / 2


def entropy_floor(weight: Tensor) -> Tensor:
    """The least cross-entropy that any model can have against the label (1 - weight, weight)."""
    return torch.special.entr(weight) + torch.special.entr(1 - weight)


def path_losses(logits: Tensor, near: int | Tensor, far: int | Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy of (positions, rows, classes) logits; `near` and `far` are classes, one or one a row."""
    log_p = logits.log_softmax(dim=2)
    rows = torch.arange(logits.shape[1], device=logits.device)
    weight = weight.to(log_p)[:, None]
    return -(1 - weight) * log_p[:, rows, near] - weight * log_p[:, rows, far]


def total_variation(curve: Tensor) -> Tensor:
    return curve.diff().abs().sum()


@dataclass(frozen=True, eq=False)
class PerformanceGeodesic:
    """Curves over `t`, each a mean over the pairs. The `_se` curves are standard errors."""

    classes: tuple[int, int]
    t: Tensor
    loss: Tensor
    loss_se: Tensor
    floor: Tensor
    accuracy: Tensor  # against the nearer end
    accuracy_se: Tensor
    pairs: int
    embedding: str
    labels: Labels
    seed: int

    @classmethod
    def of(
        cls, losses: Tensor, hits: Tensor, classes: tuple[int, int], embedding: str, labels: Labels, seed: int
    ) -> "PerformanceGeodesic":
        """From each pair's loss and hit, of shape (positions, pairs), on an even grid from 0 to 1."""
        t = t_grid(len(losses))
        pairs = losses.shape[1]

        def standard_error(rows: Tensor) -> Tensor:
            return rows.std(dim=1, correction=1 if pairs > 1 else 0) / math.sqrt(pairs)

        return cls(
            classes=classes,
            t=t,
            loss=losses.mean(dim=1),
            loss_se=standard_error(losses),
            floor=entropy_floor(label_weight(t, labels)),
            accuracy=hits.mean(dim=1),
            accuracy_se=standard_error(hits),
            pairs=pairs,
            embedding=embedding,
            labels=labels,
            seed=seed,
        )

    @property
    def excess(self) -> Tensor:
        return self.loss - self.floor

    @property
    def worst_t(self) -> float:
        return float(self.t[self.loss.argmax()])

    @property
    def total_variation(self) -> float:
        return float(total_variation(self.loss))

    def summary(self) -> dict[str, Any]:
        fields = vars(self) | {name: getattr(self, name) for name in ("excess", "worst_t", "total_variation")}
        return {name: value.tolist() if isinstance(value, Tensor) else value for name, value in fields.items()}


def t_grid(points: int) -> Tensor:
    if not 2 <= points <= 201:
        raise UserError(f"The number of points along the geodesic (--points) must be from 2 to 201, not {points}.")
    return torch.arange(points, dtype=torch.float64) / (points - 1)


def working_spec(model: nn.Module, spec: InputSpec) -> InputSpec:
    """What the network works on, and so what a pass costs: the data's size, or a larger one that it resizes to."""
    body = getattr(model, "backbone", None)
    if not isinstance(body, Rebuilt):
        return spec
    sizes = [layer.args[:2] for layer in body.layers if layer.kind.startswith("resize")]
    resized = (InputSpec.of_shape((3, *size)) for size in sizes)
    return max([spec, *resized], key=lambda each: math.prod(each.shape))


def fitting_rows(spec: InputSpec, wanted: int, positions: int) -> int:
    """Fewer rows than wanted where inputs are so large that all their frames would be slow to make and to hold."""
    return min(wanted, max(2, _FRAME_VALUES // (positions * math.prod(spec.shape))))


def frame_logits(model: nn.Module, frames: Tensor) -> Tensor:
    logits = logits_of(model, frames.flatten(0, 1).to(device_of(model))).unflatten(0, frames.shape[:2])
    return logits.cpu().double()


def losses_and_hits(logits: Tensor, classes: tuple[int, int], labels: Labels) -> tuple[Tensor, Tensor]:
    """For (positions, pairs, classes) logits on an even grid from 0 to 1. A hit is against the nearer end."""
    if not logits.isfinite().all():
        raise UserError(
            "The model gives NaN or infinite logits on this geodesic, so it has no loss. Check its weights."
        )
    t = t_grid(len(logits))
    far_share = label_weight(t, "nearest")[:, None]
    predicted = top_class(logits)
    hits = (1 - far_share) * (predicted == classes[0]) + far_share * (predicted == classes[1])
    return path_losses(logits, *classes, label_weight(t, labels)), hits


def curve_of_logits(
    logits: Tensor, classes: tuple[int, int], embedding: str, labels: Labels = "mixed", seed: int = 0
) -> PerformanceGeodesic:
    losses, hits = losses_and_hits(logits, classes, labels)
    return PerformanceGeodesic.of(losses, hits, classes=classes, embedding=embedding, labels=labels, seed=seed)


def path_logits(model: nn.Module, path: Geodesic, points: int) -> Steps[Tensor]:
    some_at_a_time = t_grid(points).split(max(1, batch_size_for(path[:1].at(0)) // len(path)))
    logits = []
    for t in some_at_a_time:
        logits.append(frame_logits(model, path.frames(t)))
        yield Progress(stage="Walking along the geodesic", fraction=len(logits) / len(some_at_a_time))
    return torch.cat(logits)


def measure_path(
    model: nn.Module, path: Geodesic, classes: tuple[int, int], points: int, labels: Labels = "mixed", seed: int = 0
) -> PerformanceGeodesic:
    return curve_of_logits(finish(path_logits(model, path, points)), classes, path.embedding.name, labels, seed)


def performance_geodesic(
    model: nn.Module,
    images_a: Tensor,
    images_b: Tensor,
    classes: tuple[int, int],
    *,
    embedding: Embedding | None = None,
    labels: Labels = "mixed",
    points: int = 21,
    seed: int = 0,
    **pairing: Any,
) -> PerformanceGeodesic:
    """The model's loss along the geodesic from `images_a`, of class `classes[0]`, to `images_b`.

    The path is drawn in pixels unless an embedding is given. `pairing` takes the fields of `PairingSettings`.
    """
    adapter, images_a = adapted(model, images_a)
    images_b = checked_inputs(adapter, images_b)
    near, far = checked_labels(classes, 2, adapter.classes).tolist()
    spec = adapter.spec
    for images in (images_a, images_b):
        check_bounds(spec, images)
    if near == far:
        raise UserError("A geodesic joins two different classes. Choose another class for one end.")
    if labels not in ("mixed", "nearest"):
        raise UserError(f"Unknown labels '{labels}'. Use mixed or nearest.")
    if max(len(images_a), len(images_b)) > MAX_PAIRS:
        raise UserError(f"A geodesic takes at most {MAX_PAIRS:,} images of each class. Pass a sample of them.")
    device = device_of(embedding) if embedding else images_a.device
    path = Geodesic.between(
        images_a.to(device), images_b.to(device), embedding or Pixels(spec), PairingSettings(**pairing), seed
    )
    return measure_path(adapter, path, classes=(near, far), points=points, labels=labels, seed=seed)


def class_geodesics(
    split: Split, pairs: list[tuple[int, int]], embedding: Embedding, size: int, settings: PairingSettings
) -> Iterator[tuple[tuple[int, int], Geodesic]]:
    """A geodesic for each pair of classes that the split holds, over up to `size` examples of each.

    The smaller class's examples are repeated evenly, so that every example of the larger has a partner.
    """
    for classes in pairs:
        near, far = (split.of_class(label, size) for label in classes)
        if len(near) and len(far):
            count = max(len(near), len(far))
            near, far = (each[torch.arange(count) * len(each) // count] for each in (near, far))
            yield classes, Geodesic.between(near, far, embedding, settings)


class PairScore(Record):
    classes: tuple[int, int]
    worst_loss: float
    worst_t: float


def score_pairs(
    model: nn.Module,
    split: Split,
    pairs: list[tuple[int, int]],
    space: Embedding,
    size: int,
    points: int,
    labels: Labels,
) -> Steps[list[PairScore]]:
    """The peak of each pair's curve, worst first."""
    scores = []
    for classes, path in class_geodesics(split, pairs, space, size, PairingSettings()):
        curve = measure_path(model, path, classes, points, labels)
        scores.append(PairScore(classes=classes, worst_loss=float(curve.loss.max()), worst_t=curve.worst_t))
        yield Progress(stage="Measuring every pair of classes", fraction=len(scores) / len(pairs))
    return sorted(scores, key=lambda score: -score.worst_loss)

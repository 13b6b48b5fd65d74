"""Evaluating a model on held-out examples between epochs."""

import torch
from torch import Tensor

from geoviz.data.dataset import Split, evenly_spaced
from geoviz.data.pictures import thumbnail_uri
from geoviz.devices import seeded_generator
from geoviz.evaluation.accuracy import accuracy, wilson_interval
from geoviz.evaluation.deepwdc_suites import Perturbation
from geoviz.evaluation.geodesic import class_geodesics, fitting_rows, frame_logits, path_losses, t_grid
from geoviz.models.calling import logits_of, top_class
from geoviz.models.classifier import Classifier
from geoviz.training.records import Sample, Samples
from geoviz.transport.embeddings import Embedding
from geoviz.transport.settings import PairingSettings

_POINTS = 11
_PAIRS = 12


def labelled_samples(
    model: Classifier, inputs: Tensor, near: Tensor, far: Tensor, t: Tensor, in_training: bool
) -> Samples | None:
    if inputs.dim() != 4:
        return None
    predictions = top_class(logits_of(model, inputs))
    items = [
        Sample(
            picture=thumbnail_uri(image), classes=(int(start), int(end)), t=float(position), predicted=int(predicted)
        )
        for image, start, end, position, predicted in zip(inputs, near, far, t, predictions, strict=True)
    ]
    return Samples(items=items, in_training=in_training)


def commonest_share(split: Split) -> float:
    return int(split.labels.bincount().max()) / len(split)


def beats_guessing(rate: float, split: Split, by: float = 0.0) -> bool:
    """Whether this accuracy is clearly above that of always naming the commonest class."""
    return wilson_interval(rate, len(split))[0] > commonest_share(split) + by


class Monitor:
    def __init__(self, watched: Split, embedding: Embedding, suite: Perturbation | None) -> None:
        """A model that trains under a perturbation is evaluated under it, always with the same draw."""
        watched = watched.limited(5000)
        self.watched = watched
        if suite:
            held = watched.limited(watched.spec.scaled_count(5000))
            self.watched = Split(suite(held.inputs(), seeded_generator(held.device, 0)), held.labels)
        # A cloud's points have no order, so a straight line between two clouds means nothing.
        present = watched.labels.unique().tolist() if embedding.spec.kind != "cloud" else []
        ring = list(zip(present, present[1:] + present[:1], strict=True)) if len(present) > 1 else []
        pairs = [ring[i] for i in evenly_spaced(len(ring), Samples.COUNT)]
        size = fitting_rows(embedding.spec, _PAIRS, _POINTS * Samples.COUNT)
        paths = class_geodesics(watched, pairs, embedding, size, PairingSettings())
        self.frames = {classes: path.frames(t_grid(_POINTS)) for classes, path in paths}

    def accuracy(self, model: Classifier) -> float:
        return accuracy(model, self.watched)

    def geodesic(self, model: Classifier) -> tuple[list[float], Samples | None]:
        """The mean loss curve, and for each class pair its worst sample at its worst t."""
        if not self.frames:
            return [], None
        t = t_grid(_POINTS)
        curves = []
        worst = []
        positions = []
        for classes, frames in self.frames.items():
            losses = path_losses(frame_logits(model, frames), *classes, t)
            curves.append(losses.mean(dim=1))
            peak = curves[-1].argmax()
            worst.append(frames[peak, losses[peak].argmax()])
            positions.append(t[peak])
        near, far = torch.tensor(list(self.frames)).T
        samples = labelled_samples(model, torch.stack(worst), near, far, torch.stack(positions), in_training=False)
        return torch.stack(curves).mean(dim=0).tolist(), samples

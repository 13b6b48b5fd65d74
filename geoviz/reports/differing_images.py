"""The examples on which compared models differ."""

from collections.abc import Sequence

import numpy as np
import torch

from geoviz.data.dataset import Split
from geoviz.data.previews import preview_uri
from geoviz.library.opening import Subject
from geoviz.measures.measurement import Measurement
from geoviz.measures.metrics import Metric
from geoviz.reports.comparison import DifferingImage, DifferingImages

ANSWER = "answer"  # in the place of a metric's name
_MOST_PICTURES = 7
_MOST_NAMED = 500


def differing_scores(
    metric: Metric, measurements: Sequence[Measurement], baseline: Subject, examples: Split
) -> DifferingImages:
    scores = np.stack([metric.scores(measurement) for measurement in measurements], axis=1)
    gaps = scores[:, 1:].astype(float) - scores[:, :1]
    largest = gaps[np.arange(len(gaps)), np.abs(gaps).argmax(axis=1)]
    rows = _gains_and_losses_in_turn(largest)
    images = _described(rows, scores.tolist(), baseline, examples)
    return DifferingImages(
        name=metric.name, pick=metric.pick, eps=metric.eps, measured=len(scores), differing=len(rows), images=images
    )


def differing_answers(
    subjects: Sequence[Subject], measurements: Sequence[Measurement], examples: Split
) -> DifferingImages:
    """On the clean images. Answers are compared by name, as two models may number their classes differently."""
    answers = np.stack(
        [
            np.array([*subject.data.class_names, "NaN"])[measurement.column("answer").astype(int)]
            for subject, measurement in zip(subjects, measurements, strict=True)
        ],
        axis=1,
    )
    hits = np.stack([measurement.is_right("answer") for measurement in measurements], axis=1)
    differ = (answers != answers[:, :1]).any(axis=1)
    if subjects[0].data.labelled:
        differ &= ~hits.all(axis=1)  # One class may have two names, such as a WordNet id and a word.
    gained = hits[:, 1:].any(axis=1).astype(float) - hits[:, 0]
    lost = hits[:, 0] & ~hits[:, 1:].all(axis=1)
    decisive = _gains_and_losses_in_turn(np.where(lost, -1, gained))
    rows = [*decisive, *np.setdiff1d(np.flatnonzero(differ), decisive).tolist()]
    images = _described(rows, answers.tolist(), subjects[0], examples)
    return DifferingImages(name=ANSWER, measured=len(answers), differing=len(rows), images=images)


def _gains_and_losses_in_turn(gaps: np.ndarray) -> list[int]:
    """So that the first few show both sides, however lopsided the result."""
    by_size = np.argsort(-np.abs(gaps), kind="stable")
    sides = [by_size[gaps[by_size] > 1e-12], by_size[gaps[by_size] < -1e-12]]
    ranked = [(rank, side, int(row)) for side, rows in enumerate(sides) for rank, row in enumerate(rows)]
    return [row for _, _, row in sorted(ranked)]


def _described(
    rows: list[int], outcomes: list[list[str | bool | float]], baseline: Subject, examples: Split
) -> list[DifferingImage]:
    data = baseline.data
    names = examples.example_names()
    labels = examples.labels.tolist() if data.labelled else None
    images = []
    for rank, row in enumerate(rows[:_MOST_NAMED]):
        is_pictured = rank < _MOST_PICTURES and data.spec.kind == "image"
        picture = preview_uri(examples.inputs(torch.tensor([row]))[0]) if is_pictured else ""
        label = data.class_names[labels[row]] if labels else None
        images.append(DifferingImage(name=str(names[row]), picture=picture, label=label, outcomes=outcomes[row]))
    return images

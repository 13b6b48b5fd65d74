"""Whether the best candidate is good enough to be believed, and whether a tie matters."""

import torch
from torch.nn import functional as F

from geoviz.checkpoints.evidence import LabelledImages, class_logits
from geoviz.checkpoints.search import Candidate
from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.attacks.losses import input_gradient, margin
from geoviz.models.blueprint import run_layers

_MATCHING_NORMS = 0.025
_CLASHING_NORMS = 0.4
_EVEN_HANDED = 0.1
_OTHER_ROBUSTNESS = 1.1


def nearest_mean_accuracy(sample: LabelledImages) -> float:
    """The accuracy of the nearest class mean, which says how hard the data is."""
    points = sample.split.inputs().flatten(1)
    labels = sample.split.labels
    members = F.one_hot(labels[::2], sample.classes).float()
    means = members.T @ points[::2] / members.sum(dim=0)[:, None].clamp(min=1)
    return float((torch.cdist(points[1::2], means).argmin(dim=1) == labels[1::2]).float().mean().nan_to_num())


def skew(candidate: Candidate) -> float:
    """The share of the loss that shifting each class's logit would remove. Training leaves next to none."""
    assert candidate.score
    sample = candidate.passes.sample
    # Among the classes that the data holds: a shift would simply switch the others off.
    present, labels = sample.split.labels[: candidate.passes.images].unique(return_inverse=True)
    logits = class_logits(candidate.passes, candidate.score.order)[:, present].double() * candidate.score.temperature
    targets = F.one_hot(labels, len(present)).double()
    shift = logits.new_zeros(logits.shape[1])
    for _ in range(100):
        p = (logits + shift).softmax(dim=1)
        shift += ((targets - p).sum(dim=0) / (2 * (p * (1 - p)).sum(dim=0) + 1)).clamp(-1, 1)
    before, after = (float(F.cross_entropy(logits + by, targets)) for by in (0, shift))
    by_chance = len(present) / len(logits)
    return max(0.0, (before - after - by_chance) / (before + 1e-3))


def is_strong(accuracy: float, baseline: float) -> bool:
    return 1 - accuracy <= max(0.02, 0.35 * (1 - baseline))


def is_no_better_than_guessing(candidate: Candidate) -> bool:
    assert candidate.score
    split = candidate.passes.sample.split
    guessing = int(split.labels.bincount().max()) / len(split)
    return wilson_interval(candidate.score.accuracy, len(candidate.score.losses))[0] < guessing + 0.1 * (1 - guessing)


def doubt(candidate: Candidate) -> str:
    """Why the candidate isn't convincing; empty if it is."""
    assert candidate.score
    accuracy = candidate.score.accuracy
    mismatch = candidate.score.mismatch
    sample = candidate.passes.sample
    reached = f"the best candidate gets {accuracy:.0%} of {sample.data.title} right"
    if is_no_better_than_guessing(candidate):
        return f"{reached}, little better than guessing"
    if mismatch is not None and mismatch > _CLASHING_NORMS and not candidate.family.certain:
        return f"{reached}, but its activations are far from what its batch norms remember"
    if candidate.family.core and candidate.passes.transform:  # Only its preprocessing was in question.
        return ""
    baseline = nearest_mean_accuracy(sample)
    if is_strong(accuracy, baseline):
        return ""
    # A modest accuracy may be a weak network or a wrong rebuild. A right one is at least consistent with itself.
    decent = accuracy > max(0.8, baseline)
    even_handed = skew(candidate) < _EVEN_HANDED * (3 if decent else 1)
    if decent:
        allowed_mismatch = 2 * _MATCHING_NORMS
    else:
        allowed_mismatch = _MATCHING_NORMS if even_handed else _MATCHING_NORMS / 5
    if mismatch is not None and mismatch < allowed_mismatch:
        return ""
    if accuracy < 0.85 * baseline:
        return f"{reached}, less than the nearest class mean does"
    if candidate.family.certain or (mismatch is None and even_handed):
        return ""
    sign = "favours some classes" if mismatch is None else "doesn't match what its batch norms remember"
    return f"{reached} and {sign}, so it is either barely trained or wrongly rebuilt"


def differ_in_robustness(best: Candidate, rival: Candidate) -> bool:
    near, far = sorted(map(_typical_distance, (best, rival)))
    return far > _OTHER_ROBUSTNESS * near


def _typical_distance(candidate: Candidate) -> float:
    """To the decision boundary, were the network linear."""
    passes = candidate.passes
    family = candidate.family

    def forward(images: torch.Tensor) -> torch.Tensor:
        logits = run_layers(passes.layers, family.weights.tensors, family.core, images)
        return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    images = passes.sample.images("plain images", 0, max(8, passes.images // 32), passes.transform)
    _, margins, gradient = input_gradient(forward, images, lambda logits: margin(logits, logits.argmax(dim=1)))
    return float((-margins / gradient.flatten(1).norm(dim=1)).nanmedian())

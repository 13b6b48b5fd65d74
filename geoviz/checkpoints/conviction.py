"""Whether the best candidate is good enough to be believed, and whether a tie matters."""

import torch
from torch.nn import functional as F

from geoviz.checkpoints.evidence import Probe, class_logits
from geoviz.checkpoints.search import Candidate
from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.attacks.losses import input_gradient, margin
from geoviz.models.blueprint import run_layers

_MATCHING_NORMS = 0.025
_CLASHING_NORMS = 0.4
_EVEN_HANDED = 0.1
_OTHER_ROBUSTNESS = 1.1


def yardstick(probe: Probe) -> float:
    """The accuracy of the nearest class mean, which says how hard the data is."""
    points, labels = probe.split.inputs().flatten(1), probe.split.labels
    members = F.one_hot(labels[::2], probe.classes).float()
    means = members.T @ points[::2] / members.sum(dim=0)[:, None].clamp(min=1)
    return float((torch.cdist(points[1::2], means).argmin(dim=1) == labels[1::2]).float().mean().nan_to_num())


def skew(candidate: Candidate) -> float:
    """The share of the loss that shifting each class's logit would remove. Training leaves next to none."""
    assert candidate.score
    logits = class_logits(candidate.trial, candidate.score.order).double() * candidate.score.temperature
    targets = F.one_hot(candidate.trial.probe.split.labels[: len(logits)], logits.shape[1]).double()
    shift = logits.new_zeros(logits.shape[1])
    for _ in range(100):
        p = (logits + shift).softmax(dim=1)
        shift += ((targets - p).sum(dim=0) / (2 * (p * (1 - p)).sum(dim=0) + 1)).clamp(-1, 1)
    before, after = (float(F.cross_entropy(logits + by, targets)) for by in (0, shift))
    by_chance = candidate.trial.probe.classes / len(logits)
    return max(0.0, (before - after - by_chance) / (before + 1e-3))


def is_strong(accuracy: float, baseline: float) -> bool:
    return 1 - accuracy <= max(0.02, 0.35 * (1 - baseline))


def doubt(candidate: Candidate, baseline: float) -> str:
    """Why the candidate isn't convincing; empty if it is. `baseline` is the data's yardstick."""
    assert candidate.score
    accuracy, mismatch, probe = candidate.score.accuracy, candidate.score.mismatch, candidate.trial.probe
    guessing = int(probe.split.labels.bincount().max()) / len(probe.split)
    reached = f"the best candidate gets {accuracy:.0%} of {probe.data.title} right"
    if wilson_interval(accuracy, len(candidate.score.losses))[0] < guessing + 0.1 * (1 - guessing):
        return f"{reached}, little better than guessing"
    if mismatch is not None and mismatch > _CLASHING_NORMS and not candidate.family.certain:
        return f"{reached}, but its activations are far from what its batch norms remember"
    if is_strong(accuracy, baseline):
        return ""
    # A modest accuracy may be a weak network or a wrong rebuild. A right one is at least consistent with itself.
    decent = accuracy > max(0.8, baseline)
    even_handed = skew(candidate) < _EVEN_HANDED * (3 if decent else 1)
    if mismatch is not None and mismatch < _MATCHING_NORMS * (2 if decent else 1 if even_handed else 0.2):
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
    trial, family = candidate.trial, candidate.family

    def forward(images: torch.Tensor) -> torch.Tensor:
        logits = run_layers(trial.layers, family.weights.tensors, family.core, images)
        return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    images = trial.probe.images("plain images", 0, max(8, trial.images // 32))
    _, margins, gradient = input_gradient(forward, images, lambda logits: margin(logits, logits.argmax(dim=1)))
    return float((-margins / gradient.flatten(1).norm(dim=1)).nanmedian())

"""One image: its smallest attack, its certificate and the smallest attack found on the smoothed classifier."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.minimum_norm import minimum_norm
from geoviz.evaluation.attacks.threat import Threat
from geoviz.evaluation.geodesic import working_spec
from geoviz.models.calling import device_of, evaluating, logits_of, top_class
from geoviz.smoothing.certification import certify
from geoviz.smoothing.prediction import predict
from geoviz.steps import finish

_STRETCHES = (1.0, 1.1, 1.25, 1.5, 2.0)
_COSTLY_MULTIPLICATIONS = 2e7  # in one pass


class _Effort(NamedTuple):
    attack_steps: int
    n: int  # noisy copies for the certificate
    smoothed_steps: int  # of the attack on the smoothed classifier
    copies: int  # in each of those steps


_CHEAP_MODEL = _Effort(attack_steps=60, n=5000, smoothed_steps=25, copies=48)
_COSTLY_MODEL = _Effort(attack_steps=60, n=1000, smoothed_steps=25, copies=16)
_LARGE_IMAGE = _Effort(attack_steps=30, n=200, smoothed_steps=15, copies=4)


@dataclass(frozen=True, eq=False)
class Break:
    """An adversarial example."""

    image: Tensor
    answer: int
    distance: float  # in ℓ2


@dataclass(frozen=True, eq=False)
class CloseUp:
    image: Tensor
    answer: int
    attack: Break | None
    sigma: float
    n: int
    smoothed_answer: int  # -1 for an abstention
    radius: float
    smoothed_attack: Break | None


def close_up(model: nn.Module, image: Tensor, sigma: float, seed: int = 0) -> CloseUp:
    """Attacks aim to change the model's own answer, so the image needs no label."""
    images = image[None].to(device_of(model))
    answer = top_class(logits_of(model, images)).clamp(min=0)
    attacker = Attacker(model, images, answer, seed)
    threat = Threat("l2", math.inf, attacker.spec)
    effort = _effort_for(model, attacker)
    rows = torch.zeros_like(answer)
    adversarial, new_answer = finish(
        attacker.break_all([partial(minimum_norm, steps=effort.attack_steps)], rows, threat)
    )
    attack = None
    if new_answer != answer:
        attack = Break(adversarial[0], int(new_answer), float(threat.size(adversarial - images)))
    certificate = certify(model, images, answer, sigma, n=effort.n, seed=seed)
    smoothed_answer = int(certificate.predictions)
    smoothed_attack = None
    if smoothed_answer >= 0:
        smoothed_attack = _attack_smoothed(attacker, smoothed_answer, sigma, effort)
    return CloseUp(
        image=images[0],
        answer=int(answer),
        attack=attack,
        sigma=sigma,
        n=effort.n,
        smoothed_answer=smoothed_answer,
        radius=float(certificate.radii),
        smoothed_attack=smoothed_attack,
    )


def _effort_for(model: nn.Module, attacker: Attacker) -> _Effort:
    if working_spec(model, attacker.spec).is_large:
        return _LARGE_IMAGE
    return _COSTLY_MODEL if attacker.surrogate.multiplications > _COSTLY_MULTIPLICATIONS else _CHEAP_MODEL


def _attack_smoothed(attacker: Attacker, label: int, sigma: float, effort: _Effort) -> Break | None:
    """Attack the mean of a few noisy copies, then stretch that change until fresh votes confirm another answer."""
    origin = attacker.origins
    threat = Threat("l2", math.inf, attacker.spec)
    generator = seeded_generator(origin.device, attacker.seed, 1)
    noise = sigma * torch.randn(effort.copies, *origin.shape[1:], generator=generator, device=origin.device)

    def mean_vote(inputs: Tensor) -> Tensor:
        return attacker.surrogate(inputs + noise).log_softmax(dim=1).logsumexp(dim=0, keepdim=True)

    labels = torch.full_like(attacker.labels, label)
    with evaluating(attacker.model):
        batch = AttackBatch(mean_vote, origins=origin, labels=labels, threat=threat, generator=generator)
        change = minimum_norm(batch, steps=effort.smoothed_steps) - origin
    if not change.any():
        return None
    for stretch in _STRETCHES:
        image = attacker.spec.clip(origin + stretch * change)
        answer = int(predict(attacker.model, image, sigma, n=effort.n // 5, seed=attacker.seed + 1))
        if answer not in (-1, label):
            return Break(image[0], answer, float(threat.size(image - origin)))
    return None

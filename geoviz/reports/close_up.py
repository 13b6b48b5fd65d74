"""One image: its smallest attack, its certificate and the smallest attack found on the smoothed classifier."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.minimum_norm import minimum_norm
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models.calling import device_of, evaluating, logits_of, top_class
from geoviz.smoothing.certification import certify
from geoviz.smoothing.prediction import predict
from geoviz.steps import finish

_STRETCHES = (1.0, 1.1, 1.25, 1.5, 2.0)


@dataclass(frozen=True, eq=False)
class Break:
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
    attacker, row = Attacker(model, images, answer, seed), torch.zeros_like(answer)
    threat, dear = Threat("l2", math.inf, attacker.spec), attacker.surrogate.multiplications > 2e7
    found, changed = finish(attacker.break_all([partial(minimum_norm, steps=60)], row, threat))
    attack = Break(found[0], int(changed), float(threat.size(found - images))) if changed != answer else None
    proof = certify(model, images, answer, sigma, n=(n := 1000 if dear else 5000), seed=seed)
    smoothed = int(proof.predictions)
    breach = _attack_smoothed(attacker, smoothed, sigma, 16 if dear else 48, n // 5) if smoothed >= 0 else None
    return CloseUp(images[0], int(answer), attack, sigma, n, smoothed, float(proof.radii), breach)


def _attack_smoothed(attacker: Attacker, label: int, sigma: float, copies: int, draws: int) -> Break | None:
    """Attack the mean of a few noisy copies, then stretch that change until fresh votes confirm another answer."""
    origin, threat = attacker.origins, Threat("l2", math.inf, attacker.spec)
    generator = seeded_generator(origin.device, attacker.seed, 1)
    noise = sigma * torch.randn(copies, *origin.shape[1:], generator=generator, device=origin.device)

    def mean_vote(inputs: Tensor) -> Tensor:
        return attacker.surrogate(inputs + noise).log_softmax(dim=1).logsumexp(dim=0, keepdim=True)

    with evaluating(attacker.model):
        change = (
            minimum_norm(AttackBatch(mean_vote, origin, torch.full_like(attacker.labels, label), threat, generator), 25)
            - origin
        )
    for stretch in _STRETCHES if change.any() else ():
        image = attacker.spec.clip(origin + stretch * change)
        if (answer := int(predict(attacker.model, image, sigma, n=draws, seed=attacker.seed + 1))) not in (-1, label):
            return Break(image[0], answer, float(threat.size(image - origin)))
    return None

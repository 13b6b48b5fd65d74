"""The tour's six figures. They are computed from the gallery's models and stored with them, so they open at once."""

import json
from functools import partial
from typing import Any

import plotly.graph_objects as go
import torch

from geoviz.data.dataset import Dataset, InputSpec
from geoviz.evaluation.attacks.losses import log_odds
from geoviz.evaluation.attacks.pgd import ascend
from geoviz.evaluation.attacks.threat import Threat
from geoviz.evaluation.geodesic import curve_of_logits, frame_logits, t_grid
from geoviz.lessons.latent import LatentComparison
from geoviz.library.model_files import find_model
from geoviz.measures.geodesic import GeodesicSettings
from geoviz.models.calling import logits_of
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import certify
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.transport.couplings import assignment
from geoviz.transport.fitting import stored_embedding
from geoviz.views.latent import latent_figure
from scripts import tour_figures as figures

_CLASSES = (3, 8)
_SIGMA = 0.5
_MOST_TRIES = 9
_COPIES_FOR_TRIES = 30_000


def tour_figures(store: Store, data: Dataset) -> dict[str, Any]:
    """Plotly's JSON for each step."""
    plain, retrained, noisy = (
        find_model(store, name).load() for name in ("mnist-erm", "mnist-geodesic", "mnist-gaussian-geodesic")
    )
    digit = data.test.of_class(_CLASSES[0], 8)[2:3]
    label = torch.tensor(_CLASSES[:1])
    settings = GeodesicSettings()
    vae = finish(stored_embedding(store, data, settings))

    sizes = [step / 5 for step in range(13)]
    attacked = torch.cat([_fully_attacked(plain, digit, label, eps) for eps in sizes])
    few = LatentComparison.of(data, _CLASSES, vae, settings.model_copy(update={"pairs": 9})).flattened()
    whole = LatentComparison.of(data, _CLASSES, vae, settings)
    frames = whole.path.frames(t_grid(settings.points))
    logits = [frame_logits(model, frames) for model in (plain, retrained)]
    curves = [curve_of_logits(each, _CLASSES, vae.name) for each in logits]
    draws = [20, 50, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]
    certificates = [_typical_certificate(noisy, digit, label, n) for n in draws]
    copies = digit + _SIGMA * torch.randn(len(draws), 5, *digit.shape[1:], generator=torch.Generator().manual_seed(0))
    made: dict[str, go.Figure] = {
        "attack": figures.attack_figure(sizes, attacked, logits_of(plain, attacked).softmax(dim=1), _CLASSES[0]),
        "transport": figures.pairing_figure(few, _improving_pairings(few.start, few.end)),
        "geodesic": latent_figure(whole.flattened(), ["3", "8"]),
        "worst": figures.loss_figure({"ordinary training": curves[0]}, frames, logits[0]),
        "retrained": figures.loss_figure(
            {"ordinary training": curves[0], "trained on the geodesics": curves[1]}, frames, logits[1]
        ),
        "certificate": figures.certificate_figure(certificates, copies),
    }
    return {name: json.loads(figure.to_json()) for name, figure in made.items()}


def _typical_certificate(model: torch.nn.Module, digit: torch.Tensor, label: torch.Tensor, n: int) -> Certificate:
    """The median of several tries, since one stray vote among few copies outweighs the gain from having more."""
    tries = max(1, min(_MOST_TRIES, _COPIES_FOR_TRIES // n))
    certificates = [certify(model, digit, label, _SIGMA, n=n, seed=seed) for seed in range(tries)]
    return sorted(certificates, key=lambda each: float(each.radii[0]))[(tries - 1) // 2]


def _fully_attacked(model: torch.nn.Module, digit: torch.Tensor, label: torch.Tensor, eps: float) -> torch.Tensor:
    """An attack that is only evaluating stops at its first success; this one spends all of ε."""
    threat = Threat("l2", eps, InputSpec.of(digit))
    return ascend(model, partial(log_odds, labels=label), origins=digit, start=digit, threat=threat, steps=60)


def _improving_pairings(start: torch.Tensor, end: torch.Tensor) -> list[torch.Tensor]:
    """From a random pairing, the best swap of two partners again and again, and at last the optimum."""
    costs = torch.cdist(start, end).square()
    best = assignment(start[None], end[None])[0]
    pairings = [torch.randperm(len(start), generator=torch.Generator().manual_seed(1))]
    while True:
        current = costs[:, pairings[-1]]
        gains = current.diag()[:, None] + current.diag() - current - current.T
        if gains.max() < 1e-4:
            if not torch.equal(pairings[-1], best):
                pairings.append(best)
            return pairings
        two = list(divmod(int(gains.argmax()), len(start)))
        swapped = pairings[-1].clone()
        swapped[two] = pairings[-1][two[::-1]]
        pairings.append(swapped)

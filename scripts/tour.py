"""The tour's six figures. They are computed from the gallery's models and stored with them, so they open at once."""

import json
from functools import partial
from typing import Any, NamedTuple

import plotly.graph_objects as go
import torch

from geoviz.data.dataset import Dataset, InputSpec
from geoviz.evaluation.attacks.losses import log_odds
from geoviz.evaluation.attacks.pgd import ascend
from geoviz.evaluation.attacks.threat import Threat
from geoviz.evaluation.geodesic import curve_of_logits, frame_logits, t_grid
from geoviz.lessons.latent import LatentComparison
from geoviz.library.model_files import find_model
from geoviz.measures.defaults import default_sigma
from geoviz.measures.settings import GeodesicSettings
from geoviz.models.calling import logits_of
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import certify
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.transport.couplings import assignment
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.settings import Decoding
from geoviz.views.latent import latent_figure
from scripts import tour_figures as figures

_MOST_TRIES = 9
_COPIES_FOR_TRIES = 30_000


class Tour(NamedTuple):
    models: tuple[str, str, str]  # ordinary, retrained on geodesics, and trained under noise
    classes: tuple[int, int]
    example: int  # which test image of the first class is attacked and certified
    decoding: Decoding
    eps_step: float
    magnified: int  # by how much the attack's change is shown
    draws: tuple[int, ...]


DIGITS = Tour(
    models=("mnist-erm", "mnist-geodesic", "mnist-gaussian-geodesic"),
    classes=(3, 8),
    example=2,
    decoding="fade",
    eps_step=0.2,
    magnified=1,
    draws=(20, 50, 100, 300, 1000, 3000, 10_000, 30_000, 100_000),
)
PHOTOGRAPHS = Tour(
    models=("cifar-erm", "cifar-geodesic", "cifar-gaussian"),
    classes=(1, 7),
    example=7,
    decoding="move",
    eps_step=0.125,
    magnified=10,
    draws=(20, 50, 100, 300, 1000, 3000, 10_000),
)


def tour_figures(store: Store, data: Dataset, tour: Tour = DIGITS) -> dict[str, Any]:
    """Plotly's JSON for each step."""
    plain, retrained, noisy = (find_model(store, name).load() for name in tour.models)
    classes = tour.classes
    names = data.class_names
    sigma = default_sigma(noisy.card)
    image = data.test.of_class(classes[0], 8)[tour.example][None]
    label = torch.tensor(classes[:1])
    settings = GeodesicSettings(decoding=tour.decoding)
    vae = finish(stored_embedding(store, data, settings))

    sizes = [round(step * tour.eps_step, 3) for step in range(13)]
    attacked = torch.cat([_fully_attacked(plain, image, label, eps) for eps in sizes])
    few = LatentComparison.of(data, classes, vae, settings.model_copy(update={"pairs": 9})).flattened()
    whole = LatentComparison.of(data, classes, vae, settings)
    frames = whole.path.frames(t_grid(settings.points))
    logits = [frame_logits(model, frames) for model in (plain, retrained)]
    curves = [curve_of_logits(each, classes, vae.name) for each in logits]
    certificates = [_typical_certificate(noisy, image, label, sigma, n) for n in tour.draws]
    noise = torch.randn(len(tour.draws), 5, *image.shape[1:], generator=torch.Generator().manual_seed(0))
    shares = logits_of(plain, attacked).softmax(dim=1)
    made: dict[str, go.Figure] = {
        "attack": figures.attack_figure(sizes, attacked, shares, classes[0], names, tour.magnified),
        "transport": figures.pairing_figure(few, _improving_pairings(few.start, few.end)),
        "geodesic": latent_figure(whole.flattened(), [names[label] for label in classes]),
        "worst": figures.loss_figure({"ordinary training": curves[0]}, frames, logits[0], names),
        "retrained": figures.loss_figure(
            {"ordinary training": curves[0], "trained on the geodesics": curves[1]}, frames, logits[1], names
        ),
        "certificate": figures.certificate_figure(certificates, image + sigma * noise, names),
    }
    return {name: json.loads(figure.to_json()) for name, figure in made.items()}


def _typical_certificate(
    model: torch.nn.Module, image: torch.Tensor, label: torch.Tensor, sigma: float, n: int
) -> Certificate:
    """The median of several tries, since one stray vote among few copies outweighs the gain from having more."""
    tries = max(1, min(_MOST_TRIES, _COPIES_FOR_TRIES // n))
    certificates = [certify(model, image, label, sigma, n=n, seed=seed) for seed in range(tries)]
    return sorted(certificates, key=lambda each: float(each.radii[0]))[(tries - 1) // 2]


def _fully_attacked(model: torch.nn.Module, image: torch.Tensor, label: torch.Tensor, eps: float) -> torch.Tensor:
    """An attack that is only evaluating stops at its first success; this one spends all of ε."""
    threat = Threat("l2", eps, InputSpec.of(image))
    return ascend(model, partial(log_odds, labels=label), origins=image, start=image, threat=threat, steps=60)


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

"""PREDICT of Cohen et al.: the smoothed classifier's answer, or an abstention."""

from typing import Any

import torch
from torch import Tensor, nn

from geoviz.models.calling import placed
from geoviz.smoothing.bounds import rank_test
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import PredictSettings
from geoviz.steps import Progress, Steps, finish


def predict(
    model: nn.Module, images: Tensor, sigma: float, *, device: str | torch.device | None = None, **settings: Any
) -> Tensor:
    """Each image's class, or -1. The chance of naming another class than the smoothed classifier's is at most α."""
    return finish(prediction_steps(placed(model, device), images, PredictSettings(sigma=sigma, **settings)))


def prediction_steps(model: nn.Module, images: Tensor, settings: PredictSettings) -> Steps[Tensor]:
    sampler = Sampler(model, images, settings, None)
    engine = sampler.engine
    predictions = yield from _predictions(sampler, settings)
    if sampler.engine != engine:  # The fast engine failed its audit on the way.
        predictions = yield from _predictions(sampler, settings)
    return predictions


def _predictions(sampler: Sampler, settings: PredictSettings) -> Steps[Tensor]:
    predictions = torch.full((len(sampler.images),), -1)
    for group, members in enumerate(sampler.groups):
        yield Progress(stage="Predicting", fraction=group / len(sampler.groups))
        sampler.compile_if_due()
        rows = torch.from_numpy(members)
        counts, classes = sampler.count_votes(group, rows, 0, settings.n).topk(2, dim=1)
        clear = torch.from_numpy(rank_test(*counts.T.numpy()) <= settings.alpha) & (classes[:, 0] < sampler.classes)
        predictions[rows] = torch.where(clear, classes[:, 0], -1)
    return predictions

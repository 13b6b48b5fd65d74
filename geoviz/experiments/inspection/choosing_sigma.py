"""A noise level for a model that doesn't say what it was trained under."""

import torch
from torch import nn

from geoviz.data.dataset import Split
from geoviz.evaluation.accuracy import accuracy, share
from geoviz.models.borrowing import device_of
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import SmoothingSettings

SIGMAS = (0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0)
_DRAWS = 16


def suitable_sigma(model: nn.Module, examples: Split) -> float:
    """The largest σ at which clear majorities keep four fifths of the accuracy. Pass training, not test, examples."""
    wanted, chosen = 0.8 * accuracy(model, examples.to(device_of(model))), SIGMAS[0]
    for sigma in SIGMAS[1:]:
        sampler = Sampler(model, examples.stored, SmoothingSettings(sigma=sigma), None)
        votes = sampler.count_votes(0, torch.arange(len(examples)), 0, _DRAWS).gather(1, examples.labels.cpu()[:, None])
        if share(votes >= 0.75 * _DRAWS) < wanted:
            break
        chosen = sigma
    return chosen

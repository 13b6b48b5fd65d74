"""The ε and σ that a model is measured at when the user gives none, for every command, page and function."""

import torch
from torch import nn

from geoviz.data.dataset import InputSpec, Split
from geoviz.evaluation.accuracy import accuracy, share
from geoviz.evaluation.geodesic import working_spec
from geoviz.measures.settings import SIGMA_WITHOUT_NOISE_TRAINING
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import SmoothingSettings

# `EPS_HELP` in settings.py states these.
_GREY_EPS = {"linf": 0.1, "l2": 2.0}  # the literature's for MNIST
_COLOUR_EPS = {"linf": 8 / 255, "l2": 0.5}  # for CIFAR-10
_PHOTO_EPS = {"linf": 4 / 255, "l2": 3.0}  # and for ImageNet
_SMALLEST_PHOTO_SIDE = 128
_SIGMAS = (0.01, 0.03, 0.06, 0.12, 0.25, 0.5, 1.0)
_DRAWS, _DRAWS_IF_LARGE = 16, 4


def is_colour(spec: InputSpec) -> bool:
    return spec.kind == "image" and spec.shape[0] == 3


def takes_photographs(model: nn.Module | None) -> bool:
    """Whether photographs are resized for it, and to a size near ImageNet's."""
    if not isinstance(model, Classifier) or model.card.transform is None:
        return False
    return min(model.spec.shape[1:]) >= _SMALLEST_PHOTO_SIDE


def works_on_large_inputs(model: Classifier) -> bool:
    """Also true for a network that enlarges small images."""
    return working_spec(model, model.spec).is_large


def default_eps(norm: str, spec: InputSpec, model: nn.Module | None = None) -> float:
    if takes_photographs(model):
        return _PHOTO_EPS[norm]
    return _COLOUR_EPS[norm] if is_colour(spec) else _GREY_EPS[norm]


def default_sigma(card: ModelCard) -> float:
    return card.sigma or SIGMA_WITHOUT_NOISE_TRAINING


def tolerated_sigma(model: Classifier, examples: Split) -> float:
    """A report's σ for a model that wasn't trained under noise.

    It is the largest at which clear majorities keep four fifths of the accuracy. Pass training, not test, examples.
    """
    wanted = 0.8 * accuracy(model, examples.to(device_of(model)))
    draws = _DRAWS_IF_LARGE if works_on_large_inputs(model) else _DRAWS
    sampler = Sampler(model, examples.stored, SmoothingSettings(sigma=_SIGMAS[1]), None)
    chosen = _SIGMAS[0]
    for sigma in _SIGMAS[1:]:
        sampler.change_sigma(sigma)
        votes = sampler.count_votes(0, torch.arange(len(examples)), 0, draws).gather(1, examples.labels.cpu()[:, None])
        if share(votes >= 0.75 * draws) < wanted:
            break
        chosen = sigma
    return chosen

"""The geodesic regulariser: the total variation of the mean loss along a geodesic."""

from typing import Any

import torch
from torch import Tensor, nn

from geoviz.evaluation.geodesic import entropy_floor, path_losses, t_grid, total_variation
from geoviz.models.calling import device_of
from geoviz.training.augmenter import GeodesicAugmenter
from geoviz.training.batch_norm import evaluating_with_batch_statistics
from geoviz.training.settings import RegularizerSettings

_POINTS = 11
_PAIRS = 8


def variation(model: nn.Module, frames: Tensor, near: int | Tensor, far: int | Tensor, above_floor: bool) -> Tensor:
    """Total variation of the mean mixed-label loss over (positions, pairs, ...) frames, with its gradient."""
    with evaluating_with_batch_statistics(model):
        logits = model(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])
    t = t_grid(len(frames)).to(logits)
    curve = path_losses(logits, near, far, t).mean(dim=1)
    return total_variation(curve - entropy_floor(t) if above_floor else curve)


class GeodesicRegularizer:
    """In your own loop: `loss = loss + regularizer(model)`. `settings` are the fields of `RegularizerSettings`."""

    def __init__(self, augmenter: GeodesicAugmenter, **settings: Any) -> None:
        self.augmenter = augmenter
        self.settings = RegularizerSettings(**settings)
        self.calls = 0

    def __call__(self, model: nn.Module) -> Tensor:
        """The weighted penalty on a few random pairs; zero on the steps that it skips."""
        settings = self.settings
        device = device_of(model)
        self.calls += 1
        if (self.calls - 1) % settings.reg_every:
            return torch.zeros((), device=device)
        pairs = self.augmenter.random_pairs(_PAIRS)
        frames = self.augmenter.probe_frames(self.augmenter.path(pairs), t_grid(_POINTS)).to(device)
        near, far = (classes.to(device) for classes in self.augmenter.classes_of(pairs))
        penalty = variation(
            self.augmenter.adapter_for(model), frames, near, far, above_floor=settings.reg_form == "excess"
        )
        return settings.reg_weight * settings.reg_every * penalty

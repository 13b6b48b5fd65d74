"""The geodesic regulariser: the total variation of the mean loss along a geodesic."""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from geoviz.evaluation.geodesic import entropy_floor, path_losses, t_grid, total_variation
from geoviz.models.calling import device_of, evaluating
from geoviz.settings import Settings
from geoviz.training.augmenter import GeodesicAugmenter

_POINTS = 11
_PAIRS = 8


class RegularizerSettings(Settings):
    reg_weight: float = Field(
        0.03,
        ge=0,
        le=1000,
        title="Regulariser weight",
        description="Above 0.5 it rewards doubt; 5 collapses a model.",
    )
    reg_form: Literal["loss", "excess"] = Field(
        "loss", title="Regularised curve", description="The loss itself, or its excess over the entropy floor."
    )
    reg_every: int = Field(
        4, ge=1, le=100, title="Regularise every", description="Steps between its uses; its weight grows to match."
    )


def variation(model: nn.Module, frames: Tensor, near: int | Tensor, far: int | Tensor, above_floor: bool) -> Tensor:
    """Total variation of the mean mixed-label loss over (positions, pairs, ...) frames, with its gradient."""
    # Eval mode keeps these frames' statistics out of any batch norm.
    with evaluating(model):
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

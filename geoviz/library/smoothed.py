"""The smoothed classifier as a module to deploy."""

import os
import secrets
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from geoviz.errors import UserError
from geoviz.library.opening import load_model
from geoviz.models.calling import module_in
from geoviz.models.classifier import Classifier
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.noise import SecretNoise
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import finish

_FAR_OUTSIDE = 0.5  # of the pixel range. A perturbed image may leave it by a little.


class Answers(NamedTuple):
    """A row an input, on the inputs' device."""

    predictions: Tensor  # -1 for an abstention
    radii: Tensor  # in ℓ2 and pixel units; 0 for an abstention


class Smoothed(nn.Module):
    """The model under Gaussian noise: for each input its class or an abstention, and a radius within which it holds.

    The chance that an answer or its radius is false is at most `alpha`, for each input of each call. Every call draws
    new noise from the operating system's entropy, so no seed repeats it and an attacker can't aim at it.

    `model` is a module, what `harden` returns, or anything that `load_model` takes. `sigma` is by default the noise
    that it trained under.
    An input gets the largest of `radii` that is proved, and no more draws once that is decided, at most `n`. By
    default they are the multiples of σ/2 that n can reach.
    """

    ABSTAIN = -1

    def __init__(
        self,
        model: nn.Module | str | os.PathLike[str],
        sigma: float | None = None,
        *,
        n: int = 1000,
        alpha: float = 0.001,
        n0: int = 100,
        radii: Sequence[float] | None = None,
        precision: str = "float32",
        batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.model = _as_module(model)
        sigma = _own_sigma(self.model) if sigma is None else sigma
        settings = CertifySettings(sigma=sigma, n=n, alpha=alpha, n0=n0, radii=radii, precision=precision)
        if reason := settings.out_of_reach():
            raise UserError(reason)
        # Radius 0 is the answer itself, which is wanted even where no larger radius is proved.
        self.settings = settings.model_copy(update={"radii": tuple(sorted({0.0, *_radii(settings)}))})
        self.batch_size = batch_size

    @property
    def sigma(self) -> float:
        return self.settings.sigma

    def forward(self, inputs: Tensor) -> Answers:
        inputs = torch.as_tensor(inputs)
        if inputs.dim() > 1 and len(inputs) == 0:
            return Answers(inputs.new_zeros(0, dtype=torch.long), inputs.new_zeros(0, dtype=torch.float32))
        certificate = self.certificate(inputs)
        return Answers(certificate.predictions.to(inputs.device), certificate.radii.float().to(inputs.device))

    def certificate(self, inputs: Tensor) -> Certificate:
        """One call's answers with their evidence, such as `samples_used`. Its labels are the classes it voted on."""
        self._warn_if_normalised(torch.as_tensor(inputs))
        # This seed is only for a model that draws random numbers of its own.
        settings = self.settings.model_copy(update={"seed": secrets.randbits(62)})
        # The engine is chosen anew for each call, since the weights, their device or their type may have changed.
        return finish(Certification(self.model, inputs, None, settings, self.batch_size, noise=SecretNoise).steps())

    def _warn_if_normalised(self, inputs: Tensor) -> None:
        if not (isinstance(self.model, Classifier) and self.model.spec.bounds and inputs.is_floating_point()):
            return
        low, high = self.model.spec.bounds
        if ((inputs < low - _FAR_OUTSIDE) | (inputs > high + _FAR_OUTSIDE)).any():
            warnings.warn(
                f"The inputs lie far outside [{low:g}, {high:g}]. Pass raw pixels: the model normalises them itself.",
                stacklevel=2,
            )

    def extra_repr(self) -> str:
        settings = self.settings
        return f"sigma={settings.sigma:g}, n={settings.n}, alpha={settings.alpha:g}, radii={settings.radii}"


def _as_module(model: object) -> nn.Module:
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    model = module_in(model)
    if not isinstance(model, nn.Module):
        raise UserError(f"The model must be an nn.Module, or a model's name or file, not {type(model).__name__}.")
    return model


def _own_sigma(model: nn.Module) -> float:
    if isinstance(model, Classifier) and model.card.sigma:
        return model.card.sigma
    raise UserError("This model records no noise that it was trained under. Give the sigma that it was certified at.")


def _radii(settings: CertifySettings) -> Sequence[float]:
    step = settings.sigma / 2
    return settings.radii or [step * count for count in range(int(settings.largest_radius / step) + 1)]

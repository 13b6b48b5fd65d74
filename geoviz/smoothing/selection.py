"""Choosing the fastest network that has been checked against the model."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.errors import UserError
from geoviz.models.graph.checking import agrees, rounding_limit
from geoviz.models.graph.recording import record
from geoviz.models.graph.rewriting import simplified
from geoviz.smoothing.networks import Network, plain_network, split_network
from geoviz.smoothing.noise import Noise
from geoviz.smoothing.settings import SmoothingSettings


def fastest_network(model: nn.Module, images: Tensor, settings: SmoothingSettings, compiled: bool) -> Network:
    """`images` are a few of those to be certified. The model is in eval mode, with gradients off."""
    recording = record(model, images[[0, -1]])
    plain = plain_network(model, recording.widest_row)
    draws = max(3, min(16, 1_000_000 // recording.widest_row))
    noise = Noise(tuple(images.shape[1:]), settings.sigma, settings.seed + 1, 1, images.device)(0, 0, draws)
    logits = plain(images, noise)
    _refuse_if_inputs_mix(plain, images, noise)
    if not torch.allclose(plain(images, noise), logits, rtol=1e-5, atol=0, equal_nan=True):
        return plain  # A random model is certified as it is.
    if recording.graph and settings.precision == "float32":
        split = split_network(simplified(recording.graph), compiled)
        if agrees(lambda: split(images, noise), logits):
            return replace(split, close_call=4 * rounding_limit(logits))
        if compiled:
            return fastest_network(model, images, settings, compiled=False)
    return plain


def _refuse_if_inputs_mix(plain: Network, images: Tensor, noise: Tensor) -> None:
    """Votes must be independent, so change all of the batch but its first row, and see whether that row moves."""
    other_images, other_noise = images.clone(), 3 * noise
    other_images[1:], other_noise[0] = 0, noise[0]

    def first_row(*batch: Tensor) -> Tensor:
        with torch.random.fork_rng([images.device] * (images.device.type == "cuda")):  # The same luck for each.
            return plain(*batch)[0]

    own, again, other = first_row(images, noise), first_row(images, noise), first_row(other_images, other_noise)
    same = partial(
        torch.allclose, rtol=0, atol=1e-3 * float(own.nan_to_num(0, 0, 0).abs().max()) + 1e-6, equal_nan=True
    )
    if same(own, again) and not same(own, other):
        raise UserError(
            "The model's output for an input depends on the rest of its batch, so its votes are not independent "
            "and prove nothing. Give its batch norm layers running statistics, or normalise each input alone."
        )

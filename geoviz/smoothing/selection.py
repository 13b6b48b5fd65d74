"""Choosing the fastest way to cast a model's votes that is known to be safe."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from geoviz.errors import UserError
from geoviz.graph.checking import agrees, close_call_margin
from geoviz.graph.program import Program
from geoviz.graph.recording import record
from geoviz.graph.rewriting import simplified
from geoviz.models.adapter import Adapter
from geoviz.models.analysis.behaviour import Behaviour, same_logits
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.precision import arithmetic
from geoviz.smoothing.networks import Network, bfloat16_network, plain_network, split_network
from geoviz.smoothing.noise import Noise
from geoviz.smoothing.settings import SmoothingSettings


def fastest_network(model: Adapter, images: Tensor, settings: SmoothingSettings, compiled: bool) -> Network:
    """For a model that is a fixed function, in eval mode. `images` are a few of those to be certified."""
    if settings.precision == "bfloat16" and model.dtype == torch.float32:
        return _bfloat16_copy(model, images)
    recording = record(model, images[[0, -1]])
    plain = plain_network(model, recording.widest_row)
    if not (recording.graph and settings.precision == "float32" and model.dtype == torch.float32):
        return plain
    noise = trial_noise(images, settings, draws=max(3, min(16, 1_000_000 // recording.widest_row)))
    logits = plain(images, noise)
    split = split_network(simplified(recording.graph), compiled)
    if agrees(lambda: split(images, noise), logits):
        return replace(split, close_call=close_call_margin(logits))
    return fastest_network(model, images, settings, compiled=False) if compiled else plain


def _bfloat16_copy(model: Adapter, images: Tensor) -> Network:
    """This copy is itself the classifier that is certified, so the choice depends on no image, seed or timing."""
    fixed = torch.rand(5, *images.shape[1:], generator=torch.Generator().manual_seed(0), device="cpu").to(images.device)
    recorded, others = fixed[:2], fixed[2:]
    with arithmetic("float32", images.device):
        recording = record(model, recorded)
        graph = simplified(recording.graph) if recording.graph else None
        if graph and agrees(partial(Program(graph), others.clone()), model(others.clone())):
            copy = bfloat16_network(graph, recording.widest_row)
            with suppress(RuntimeError):  # An operation may refuse bfloat16.
                copy(others[:1], others[1:])
                return copy
    return plain_network(model, recording.widest_row)


def trial_noise(images: Tensor, settings: SmoothingSettings, draws: int) -> Tensor:
    """From another stream than the draws that count."""
    return Noise(tuple(images.shape[1:]), settings.sigma, settings.seed + 1, 1, images.device)(0, 0, draws)


def reason_for_single_rows(
    model: Adapter, sources: RandomSources, behaviour: Behaviour, inputs: Tensor, rounding: float
) -> str:
    """Why batches aren't known to be safe, as words to follow "The model"; empty if they are. It takes three inputs."""
    if behaviour.reads_values or behaviour.keeps_state or not behaviour.is_seedable:
        return behaviour.irregularity

    def logits_for(batch: Tensor) -> Tensor:
        sources.streams(0)(0)  # The same draws for each batch.
        return model(batch.clone())

    logits = logits_for(inputs)
    among_others = logits_for(torch.stack([inputs[0], 10 * inputs[1] + 1, -3 * inputs[2] - 1]))
    if not same_logits(among_others[0], logits[0], 1e-3):
        raise UserError(
            "The model's output for an input depends on the rest of its batch, so its votes are not independent "
            "and prove nothing. Give its batch norm layers running statistics, or normalise each input alone."
        )
    if behaviour.irregularity:
        return behaviour.irregularity
    if not same_logits(logits_for(inputs.roll(1, 0)), logits.roll(1, 0), max(1e-3, 4 * rounding)):
        return "treats an input by its place in the batch"
    return ""

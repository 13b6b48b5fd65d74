"""Using somebody's model and data without changing them, after checking that they fit together."""

import copy
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data.dataset import InputSpec, as_float
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.memory import BatchLimit

_BATCH_VALUES = 400_000  # Inputs of about this many numbers keep a small network's activations in the cache.
_MODES_LOCK = threading.RLock()
_modes: dict[int, tuple[bool, int]] = {}  # by a module's id: its own mode, and how many are evaluating it


def device_of(model: nn.Module) -> torch.device:
    return next((tensor.device for tensor in itertools.chain(model.parameters(), model.buffers())), torch.device("cpu"))


def module_in(given: Any) -> Any:
    """The model in what `geoviz.harden` returns. Anything else comes back as it is."""
    inner = None if isinstance(given, nn.Module) else getattr(given, "model", None)
    return inner if isinstance(inner, nn.Module) else given


def placed(model: nn.Module, device: str | torch.device | None) -> nn.Module:
    """The model itself if it is on `device` (None: wherever it is), else a copy there."""
    model = module_in(model)
    if not isinstance(model, nn.Module):
        raise UserError(f"The model must be an nn.Module, not {type(model).__name__}. See geoviz.load_model.")
    if device is None or pick_device(device) == device_of(model):
        return model
    return copy.deepcopy(model).to(pick_device(device))


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode for a while. Each submodule has its own mode back once no thread needs it any more."""
    modules = list(model.modules())
    with _MODES_LOCK:
        for module in modules:
            training, users = _modes.get(id(module), (module.training, 0))
            _modes[id(module)] = training, users + 1
    try:
        model.eval()
        yield
    finally:
        with _MODES_LOCK:
            for module in modules:
                training, users = _modes.pop(id(module))
                if users > 1:
                    _modes[id(module)] = training, users - 1
                else:
                    module.training = training


def batch_size_for(inputs: Tensor) -> int:
    scale = 1 if inputs.device.type == "cpu" else 8
    return max(8, min(4096, scale * _BATCH_VALUES // max(1, inputs.shape[1:].numel())))


@torch.no_grad()
def logits_of(model: nn.Module, inputs: Tensor) -> Tensor:
    """The model gets a copy, since some normalise their input in place."""
    limit = BatchLimit(min(batch_size_for(inputs), max(1, len(inputs))))
    with evaluating(model):
        return limit.run(lambda: torch.cat([model(as_float(batch).clone()) for batch in inputs.split(limit.rows)]))


def top_class(logits: Tensor) -> Tensor:
    """The predicted classes; -1 where an output is NaN, which counts for no class."""
    best, classes = logits.max(dim=-1)
    return classes.masked_fill(best.isnan(), -1)


def spec_for(model: nn.Module | None, inputs: Tensor) -> InputSpec:
    spec = getattr(model, "spec", None)
    return spec if isinstance(spec, InputSpec) else InputSpec.of(inputs)


def checked_inputs(model: nn.Module, inputs: Any) -> Tensor:
    """The inputs as a tensor of bytes or float32, left on their device."""
    inputs = torch.as_tensor(inputs).detach()
    if inputs.dim() < 2 or len(inputs) == 0:
        raise UserError(f"Expected a batch of at least one input, not a tensor of shape {tuple(inputs.shape)}.")
    if inputs.dtype != torch.uint8:
        inputs = inputs.float()
        if not all(end.isfinite() for end in inputs.aminmax()):
            raise UserError("The inputs hold NaN or infinite values. Remove or repair those examples.")
    shape = tuple(inputs.shape[1:])
    if spec_for(model, inputs).shape != shape:
        raise UserError(
            f"The model takes inputs of shape {spec_for(model, inputs).shape}, but these have shape {shape}. "
            "Pass a batch of the model's own kind of data; images are NCHW."
        )
    return inputs


def within_bounds(spec: InputSpec, inputs: Tensor) -> bool:
    if not (spec.bounds and inputs.is_floating_point()):
        return True
    low, high = (float(end) for end in inputs.aminmax())
    return not (low < spec.bounds[0] - 1e-5 or high > spec.bounds[1] + 1e-5)


def check_bounds(spec: InputSpec, inputs: Tensor) -> None:
    if spec.bounds and not within_bounds(spec, inputs):
        raise UserError(
            f"The inputs run from {float(inputs.min()):.3g} to {float(inputs.max()):.3g}, outside {list(spec.bounds)}. "
            "Pass raw pixels, and move any normalisation into the model."
        )


def checked_labels(labels: Any, count: int, classes: int) -> Tensor:
    labels = torch.as_tensor(labels).detach().as_subclass(Tensor)
    if labels.shape != (count,) or (labels != labels.long()).any():
        raise UserError(f"Expected {count} whole-number labels, one an input, not shape {tuple(labels.shape)}.")
    if labels.min() < 0 or labels.long().max() >= classes:
        raise UserError(
            f"The labels run from {int(labels.min())} to {int(labels.max())}, but the model has {classes} classes. "
            f"Use labels from 0 to {classes - 1}."
        )
    return labels.long()

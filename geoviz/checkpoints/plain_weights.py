"""Undoing what training tools add to a state dict: masks, reparametrised weights and a second copy of the network."""

import re

import torch
from torch import Tensor

from geoviz.checkpoints.contents import EXPORT_TO_ONNX

# `torch.nn.utils.parametrizations` keeps the same tensors as the older hooks, under other names.
_OLDER_NAMES = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
    "parametrizations.weight.original": "weight_orig",
    "parametrizations.weight.0._u": "weight_u",
    "parametrizations.weight.0._v": "weight_v",
}
_OBSTACLES = {
    r"parametrizations\.|weight_orig$": "a parametrisation other than pruning, weight_norm or spectral_norm",
    r"(weight_scale|scale_weight|weight_zero_point)\w*$": "a quantised layer",
}


def multiplied_out(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """With the weights that pruning, weight_norm and spectral_norm compute in eval mode."""
    tensors = {_older_name(key): value for key, value in tensors.items()}
    plain = {}
    used: set[str] = set()
    for key, value in tensors.items():
        name, _, suffix = key.rpartition("_")
        mask, length, u, v = (tensors.get(f"{name}_{part}") for part in ("mask", "g", "u", "v"))
        if suffix == "orig" and mask is not None and mask.shape == value.shape:
            plain[name] = value * mask
        elif suffix == "orig" and u is not None and v is not None and _fit(u, value, v):
            plain[name] = value / (u @ value.flatten(1) @ v)
            used |= {f"{name}_u", f"{name}_v"}
        elif suffix == "orig" and u is not None and name in tensors:  # The oldest spectral_norm saves its result.
            used.add(f"{name}_u")
        elif suffix == "v" and length is not None and length.dim() in (0, value.dim()):
            axes = [axis for axis in range(value.dim()) if length.dim() == 0 or length.shape[axis] == 1]
            plain[name] = value * length / torch.linalg.vector_norm(value, dim=axes, keepdim=True)
            used.add(f"{name}_g")
        elif suffix != "mask":
            plain[key] = value
    return {key: value for key, value in plain.items() if key not in used}


def _older_name(key: str) -> str:
    for new, old in _OLDER_NAMES.items():
        if key.endswith(new):
            return (key.removesuffix(new) or "layer.") + old
    return key


def _fit(u: Tensor, weight: Tensor, v: Tensor) -> bool:
    return weight.dim() > 1 and (*u.shape, *v.shape) == weight.flatten(1).shape


def obstacle_in(tensors: dict[str, Tensor]) -> str:
    """Why layers can't be rebuilt from these tensors, if any is not yet a plain weight."""
    for pattern, cause in _OBSTACLES.items():
        if key := next((key for key in tensors if re.search(pattern, key)), None):
            return f"'{key}' belongs to {cause}, which geoviz can't rebuild. Export the model with `{EXPORT_TO_ONNX}`."
    return ""


def without_second_copy(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A wrapper may hold the whole network under two names, such as `model.` and `attacker.model.`.

    A block that the network only uses twice stays.
    """
    matrices = [key for key, value in tensors.items() if key.endswith(".weight") and value.dim() > 1]
    for twin in (key for key in matrices[1:] if torch.equal(tensors[key], tensors[matrices[0]])):
        for prefix, other in _prefixes(matrices[0], twin):
            copies = {other + key.removeprefix(prefix): key for key in tensors if key.startswith(prefix)}
            copies = {copy: key for copy, key in copies.items() if copy in tensors}
            whole = {*copies, *copies.values()}.issuperset(matrices)
            if whole and all(torch.equal(tensors[copy], tensors[key]) for copy, key in copies.items()):
                # The shorter names are the network's own.
                dropped = set(copies if len(other) >= len(prefix) else copies.values())
                return without_second_copy({key: value for key, value in tensors.items() if key not in dropped})
    return tensors


def _prefixes(first: str, second: str) -> list[tuple[str, str]]:
    """What is left of two keys without each ending that they share, the shortest first."""
    parts = first.split(".")
    endings = (".".join(parts[start:]) for start in range(len(parts)))
    return [(first.removesuffix(end), second.removesuffix(end)) for end in endings if f".{second}".endswith(f".{end}")]

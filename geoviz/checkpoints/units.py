"""A state dict as a list of layers with weights, whatever its keys are called."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from geoviz.checkpoints.contents import WeightSet
from geoviz.errors import UserError

Kind = Literal["conv", "linear", "batch norm", "group norm", "prelu"]
_BOOKKEEPING = re.compile(r"num_batches|n_averaged|total_ops|total_params|^step$|initted|criterion|loss|metric|_acc")
_COPY = re.compile(r"^[^.]*(ema|teacher|swa)[^.]*\.", re.IGNORECASE)


@dataclass(frozen=True)
class Unit:
    name: str
    kind: Kind
    shape: tuple[int, ...]  # of its weight
    position: int

    @property
    def outputs(self) -> int:
        return self.shape[0]

    @property
    def inputs(self) -> int:
        return self.shape[min(1, len(self.shape) - 1)]

    @property
    def kernel(self) -> int:
        return self.shape[-1] if self.kind == "conv" else 1


@dataclass(frozen=True, eq=False)
class Weights:
    name: str
    tensors: dict[str, Tensor]
    ordered: bool
    modules: dict[str, dict[str, Any]] = field(default_factory=dict)
    units: list[Unit] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)  # tensors of no layer that we know
    scale: tuple[tuple[float, ...], tuple[float, ...]] | None = None  # a stored mean and std

    def of_kind(self, *kinds: Kind) -> list[Unit]:
        return [unit for unit in self.units if unit.kind in kinds]

    @property
    def norms(self) -> list[Unit]:
        return self.of_kind("batch norm", "group norm")

    def mentions(self, pattern: str) -> bool:
        """Whether a module's name or class matches, which makes that kind of layer likelier."""
        words = (f"{path.rpartition('.')[2]} {module.get('class', '')}" for path, module in self.modules.items())
        return any(re.search(pattern, each, re.IGNORECASE) for each in words)


def natural(name: str) -> list[tuple[int, str]]:
    """Sorts layer2 before layer10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"\d{1,9}|\D+", name)]


def shared_prefix(names: list[str]) -> str:
    """The leading modules that all these names have, each with its dot."""
    levels = zip(*(name.split(".")[:-1] for name in names), strict=False)
    return "".join(f"{level[0]}." for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def weights_in(stored: WeightSet, tensors: dict[str, Tensor]) -> list[Weights]:
    """One state dict may hold a network and its averaged copy side by side."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key in stored.keys if stored.ordered else sorted(stored.keys, key=natural):
        groups[copy[0] if (copy := _COPY.match(key)) else ""][key] = tensors[key]
    found = [_weights(f"{stored.name}.{prefix}".strip("."), group, stored) for prefix, group in groups.items()]
    return [each for each in found if each.of_kind("conv", "linear")] or found[:1]


def _weights(name: str, tensors: dict[str, Tensor], stored: WeightSet) -> Weights:
    if broken := [key for key, value in tensors.items() if not _BOOKKEEPING.search(key) and not value.isfinite().all()]:
        raise UserError(f"'{broken[0]}' holds NaN or infinite values, so training diverged. Use an earlier checkpoint.")
    tensors = _plain_weights({key if "." in key else f"layer.{key}": value for key, value in tensors.items()})
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        owner, _, leaf = key.rpartition(".")
        owners[owner][leaf] = value
    units, strays, scale = list[Unit](), list[str](), None
    for owner, leaves in owners.items():
        if kind := _kind(leaves):
            units.append(
                Unit(owner, kind, tuple(leaves.get("running_mean", leaves.get("weight", Tensor())).shape), len(units))
            )
        elif stats := _stored_scale(leaves):
            scale = stats
        else:
            strays += [key for leaf in leaves if not _BOOKKEEPING.search(key := f"{owner}.{leaf}")]
    return Weights(name, tensors, stored.ordered, stored.modules, units, strays, scale)


def _plain_weights(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """With pruning masks and weight normalisation multiplied out."""
    plain = {}
    for key, value in tensors.items():
        key = key.replace("parametrizations.weight.original1", "weight_v")
        length = tensors.get(f"{key[:-1]}g", tensors.get(key.replace("weight_v", "parametrizations.weight.original0")))
        if (
            key.endswith("_orig")
            and (mask := tensors.get(f"{key[:-5]}_mask")) is not None
            and mask.shape == value.shape
        ):
            plain[key[:-5]] = value * mask
        elif key.endswith(".weight_v") and length is not None and value.dim() > 1 and length.numel() == len(value):
            plain[key[:-2]] = (value.flatten(1) * (length.flatten() / value.flatten(1).norm(dim=1))[:, None]).view_as(
                value
            )
        elif not key.endswith(("_mask", ".weight_g", ".original0")):
            plain[key] = value
    return plain


def _kind(leaves: dict[str, Tensor]) -> Kind | None:
    if "running_mean" in leaves and "running_var" in leaves:
        return "batch norm" if leaves["running_mean"].dim() == 1 else None
    if "weight" not in leaves or leaves["weight"].numel() == 0:
        return None
    kinds: dict[int, Kind] = {4: "conv", 2: "linear", 1: "group norm" if "bias" in leaves else "prelu"}
    return kinds.get(leaves["weight"].dim())


def _stored_scale(leaves: dict[str, Tensor]) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    mean, std = (
        [v for leaf, v in leaves.items() if re.search(word, leaf) and v.numel() <= 3]
        for word in ("mean|^mu", "std|sds|sigma")
    )
    if not (mean and std and std[0].numel() and std[0].min() > 0):
        return None
    return tuple(round(x, 6) for x in mean[0].flatten().tolist()), tuple(round(x, 6) for x in std[0].flatten().tolist())

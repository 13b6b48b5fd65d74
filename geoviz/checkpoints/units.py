"""A state dict as a list of layers with weights, whatever its keys are called."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

from geoviz.checkpoints.contents import WeightSet
from geoviz.checkpoints.plain_weights import multiplied_out, obstacle_in, without_second_copy
from geoviz.checkpoints.stored_scale import Scale, stored_scale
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
    scale: Scale | None = None  # the mean and std that the file stores, for pixels from 0 to 1
    scale_keys: list[str] = field(default_factory=list)  # the tensors that hold them
    as_saved: dict[str, Tensor] = field(default_factory=dict)  # with any wrapper, masks and parametrisations
    obstacle: str = ""  # why only the model's own class can use these weights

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
        copy = _COPY.match(key)
        prefix = copy[0] if copy else ""
        groups[prefix][key] = tensors[key]
    # The copies share a normaliser that lies outside them.
    shared_scale, _ = stored_scale(groups.get("", {}))
    found = [
        _weights(f"{stored.name}.{prefix}".strip("."), group, stored, shared_scale) for prefix, group in groups.items()
    ]
    return [each for each in found if each.of_kind("conv", "linear")] or found[:1]


def _weights(name: str, saved: dict[str, Tensor], stored: WeightSet, shared_scale: Scale | None) -> Weights:
    if broken := [key for key, value in saved.items() if not _BOOKKEEPING.search(key) and not value.isfinite().all()]:
        raise UserError(f"'{broken[0]}' holds NaN or infinite values, so training diverged. Use an earlier checkpoint.")
    # A layer that is the whole model has no name of its own.
    tensors = {key if "." in key else f"layer.{key}": value for key, value in saved.items()}
    tensors = without_second_copy(multiplied_out(tensors))
    scale, scale_keys = stored_scale(tensors)
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        if key not in scale_keys:
            owner, _, leaf = key.rpartition(".")
            owners[owner][leaf] = value
    units: list[Unit] = []
    strays = list(stored.unread)
    for owner, leaves in owners.items():
        if kind := _kind(leaves):
            shape = leaves["running_mean" if kind == "batch norm" else "weight"].shape
            units.append(Unit(owner, kind, tuple(shape), position=len(units)))
        else:
            strays += [f"{owner}.{leaf}" for leaf in leaves]
    return Weights(
        name=name,
        tensors=tensors,
        ordered=stored.ordered,
        modules=stored.modules,
        units=units,
        strays=[key for key in strays if not _BOOKKEEPING.search(key)],
        scale=scale or shared_scale,
        scale_keys=scale_keys,
        as_saved=saved,
        obstacle=obstacle_in(tensors),
    )


def _kind(leaves: dict[str, Tensor]) -> Kind | None:
    if "running_mean" in leaves and "running_var" in leaves:
        return "batch norm" if leaves["running_mean"].dim() == 1 else None
    if "weight" not in leaves or leaves["weight"].numel() == 0:
        return None
    kinds: dict[int, Kind] = {4: "conv", 2: "linear", 1: "group norm" if "bias" in leaves else "prelu"}
    return kinds.get(leaves["weight"].dim())

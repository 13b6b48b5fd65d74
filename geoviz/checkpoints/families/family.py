"""A family: the networks that fit some weights, as open choices and a way to build each combination."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import nn

from geoviz.checkpoints.input_sizes import Sizes
from geoviz.checkpoints.stored_scale import Scale
from geoviz.checkpoints.units import Unit, Weights
from geoviz.models.blueprint import ACTIVATIONS, Layer, Layers
from geoviz.models.library_networks import CoreSpec

Options = dict[str, float]  # Each option's cost: 0 is usual, 1 is seen often, 3 is rare.
Picks = Mapping[str, str]  # For each choice, the label of the option taken.
SIZE = "input size"

# From the labels of options to the kinds of layer that they mean.
POOLING = {"max": "max pool", "average": "average pool"}
LAST_POOLING = {"average": "average to", "maximum": "maximum to"}
# From a label to the number of groups, where None is one for each channel.
_NORM_GROUPS = {"1": 1, "8": 8, "4": 4, "2": 2, "16": 16, "32": 32, "one a channel": None}
_NORM_GROUP_COSTS = {"1": 0, "8": 0.5, "4": 0.5, "2": 1, "16": 1, "32": 0.5, "one a channel": 1}
_USUAL_SLOPES = (0.01, 0.1, 0.2)  # of a leaky ReLU


@dataclass(frozen=True, eq=False)
class Family:
    title: str
    weights: Weights
    choices: dict[str, Options]
    sizes: Sizes  # what each option of the choice SIZE means
    build: Callable[[Picks], Layers]  # the layers after the normalisation
    channels: int | None  # of its input, if it says
    cost: float = 0.0
    starts: list[dict[str, str]] = field(default_factory=lambda: [{}])  # where to begin, besides the cheapest options
    joint_moves: Callable[[Picks], list[dict[str, str]]] = lambda picks: []  # changes that only work together
    core: nn.Module | None = None
    core_spec: CoreSpec | None = None
    certain: bool = False  # whether the file or the user defines the network, leaving only its inputs open
    scales: dict[Scale, float] | None = None  # the means and stds to try, with their costs, if its library says
    unused: list[str] = field(default_factory=list)  # the file's tensors that a library's network has no place for
    same_shapes: list[str] = field(default_factory=list)  # the libraries' architectures that the weights fit

    @property
    def is_onnx(self) -> bool:
        return self.core_spec is not None and self.core_spec.library == "onnx"


def _stated_slopes(weights: Weights) -> list[float]:
    """Those of the leaky ReLUs in a file that holds whole modules."""
    slopes = (module.get("negative_slope") for module in weights.modules.values())
    return [slope for slope in slopes if type(slope) is float]


def _leaky_relus(weights: Weights) -> dict[str, float]:
    """Each label's slope."""
    return {f"LeakyReLU {slope}": slope for slope in (*_USUAL_SLOPES, *_stated_slopes(weights))}


def activations(weights: Weights) -> Options:
    costs = dict.fromkeys(ACTIVATIONS, 3.0) | {"ReLU": 0, "Tanh": 1, "Sigmoid": 1.5, "ELU": 2, "GELU": 2.5}
    leaky_relus = _leaky_relus(weights)
    stated = _stated_slopes(weights)
    costs |= {label: 0 if slope in stated else 2.5 for label, slope in leaky_relus.items()}
    if not (weights.mentions("relu6") or any(unit.inputs == 1 for unit in weights.of_kind("conv")[1:])):
        del costs["ReLU6"]  # It goes with depthwise layers, and elsewhere only shadows ReLU.
    for name in costs:
        if weights.mentions(r"\bl(eaky)?_?relu" if name in leaky_relus else rf"\b{name}(?![a-z])"):
            costs[name] -= 2.75
    return costs


def activation(label: str, weights: Weights) -> Layers:
    if label in ACTIVATIONS:
        return (Layer(label),)
    return (Layer("LeakyReLU", (_leaky_relus(weights)[label],)),)


def group_choices(weights: Weights) -> dict[str, Options]:
    if not weights.of_kind("group norm"):
        return {}
    return {"norm groups": _NORM_GROUP_COSTS}


def norm(unit: Unit | None, weights: Weights, picks: Picks) -> Layers:
    if unit is None:
        return ()
    stated = weights.modules.get(unit.name, {})
    if unit.kind == "batch norm":
        return (Layer("batch norm", (stated.get("eps", 1e-5),), unit.name),)
    groups = _NORM_GROUPS[picks["norm groups"]] or unit.outputs
    return (Layer("group norm", (stated.get("num_groups", groups),), unit.name),)


def conv(unit: Unit, stride: int = 1, padding: int | None = None, dilation: int = 1) -> Layers:
    if padding is None:
        padding = unit.kernel // 2
    return (Layer("conv", (stride, padding, dilation), unit.name),)


def pool(pooling: str, size: int, stride: int, padding: int = 0, ceil: bool = False) -> Layers:
    return (Layer(POOLING[pooling], (size, stride, padding, ceil)),)


def pooled_head(width: int, linears: list[Unit], act: Layers, pooling: str = "average") -> Layers | None:
    """Pooling to the size that the first linear layer takes, and then those layers."""
    side = round((linears[0].inputs / width) ** 0.5) if linears else 0
    if not linears or side * side * width != linears[0].inputs:
        return None
    layers: Layers = (Layer(LAST_POOLING[pooling], (side,)), Layer("flatten"))
    for unit in linears:
        if unit is not linears[0]:
            layers += act
        layers += (Layer("linear", name=unit.name),)
    return layers


class Stem(NamedTuple):
    stride: int
    pooled: bool


STEMS = {
    "stride 1": Stem(stride=1, pooled=False),
    "stride 2, max pool": Stem(stride=2, pooled=True),
    "stride 2": Stem(stride=2, pooled=False),
    "stride 1, max pool": Stem(stride=1, pooled=True),
}


def size_starts(input_sizes: Sizes, stem: Unit) -> list[dict[str, str]]:
    """A network that ends in a global pool takes any size. Small images are enlarged only for a large stem."""
    first = {label: size for label, size in input_sizes.items() if size.tried_first}
    return [{SIZE: label} for label, size in first.items() if size.decoding or stem.kernel >= 7] or [{}]


def stem_choices(stem: Unit) -> Options:
    usual = "stride 2, max pool" if stem.kernel >= 7 else "stride 1"
    return {label: 0 if label == usual else 2 for label in STEMS}

"""A family: the networks that fit some weights, as open choices and a way to build each combination."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import nn

from geoviz.checkpoints.units import Unit, Weights
from geoviz.models.blueprint import ACTIVATIONS, Layer, Layers
from geoviz.models.library_networks import CoreSpec

Options = dict[str, float]  # Each option's cost: 0 is usual, 1 is seen often, 3 is rare.
Picks = Mapping[str, str]
SIZE = "input size"


@dataclass(frozen=True, eq=False)
class Family:
    title: str
    weights: Weights
    choices: dict[str, Options]
    build: Callable[[Picks], Layers]  # the layers after the normalisation
    channels: int | None  # of its input, if it says
    cost: float = 0.0
    starts: list[dict[str, str]] = field(default_factory=lambda: [{}])  # where to begin, besides the cheapest options
    joint_moves: Callable[[Picks], list[dict[str, str]]] = lambda picks: []  # changes that only work together
    core: nn.Module | None = None
    core_spec: CoreSpec | None = None
    certain: bool = False  # whether the file or the user defines the network, leaving only its inputs open


def activations(weights: Weights) -> Options:
    costs = dict.fromkeys(ACTIVATIONS, 3.0) | {"ReLU": 0, "Tanh": 1, "Sigmoid": 1.5, "ELU": 2, "GELU": 2.5}
    costs |= {"LeakyReLU 0.01": 2.5, "LeakyReLU 0.1": 2.5, "LeakyReLU 0.2": 2.5}
    costs |= {
        f"LeakyReLU {m['negative_slope']}": 0
        for m in weights.modules.values()
        if type(m.get("negative_slope")) is float
    }
    if not (weights.mentions("relu6") or any(unit.inputs == 1 for unit in weights.of_kind("conv")[1:])):
        del costs["ReLU6"]  # It goes with depthwise layers, and elsewhere only shadows ReLU.
    for name in costs:
        if weights.mentions(r"\bl(eaky)?_?relu" if name.startswith("Leaky") else rf"\b{name}(?![a-z])"):
            costs[name] -= 2.75
    return costs


def activation(label: str) -> Layers:
    kind, _, slope = label.partition(" ")
    return () if label == "none" else (Layer(kind, (float(slope),) if slope else ()),)


def group_choices(weights: Weights) -> dict[str, Options]:
    if not weights.of_kind("group norm"):
        return {}
    return {"norm groups": {"1": 0, "8": 0.5, "4": 0.5, "2": 1, "16": 1, "32": 0.5, "one a channel": 1}}


def norm(unit: Unit | None, weights: Weights, picks: Picks) -> Layers:
    if unit is None:
        return ()
    stated = weights.modules.get(unit.name, {})
    if unit.kind == "batch norm":
        return (Layer("batch norm", (stated.get("eps", 1e-5),), unit.name),)
    groups = picks["norm groups"]
    return (
        Layer(
            "group norm", (stated.get("num_groups", int(groups) if groups.isdecimal() else unit.outputs),), unit.name
        ),
    )


def conv(unit: Unit, stride: int = 1, padding: int | None = None, dilation: int = 1) -> Layers:
    return (Layer("conv", (stride, unit.kernel // 2 if padding is None else padding, dilation), unit.name),)


def pool(kind: str, size: int, stride: int, padding: int = 0, ceil: bool = False) -> Layers:
    return (Layer(f"{kind} pool", (size, stride, padding, ceil)),)


def pooled_head(width: int, linears: list[Unit], act: Layers, kind: str = "average") -> Layers | None:
    """Pooling to the size that the first linear layer takes, and then those layers."""
    side = round((linears[0].inputs / width) ** 0.5) if linears else 0
    if not linears or side * side * width != linears[0].inputs:
        return None
    layers: Layers = (Layer(f"{kind} to", (side,)), Layer("flatten"))
    for unit in linears:
        layers += (*(act if unit is not linears[0] else ()), Layer("linear", (), unit.name))
    return layers


STEMS = {
    "stride 1": (1, False),
    "stride 2, max pool": (2, True),
    "stride 2": (2, False),
    "stride 1, max pool": (1, True),
}


def stem_choices(stem: Unit) -> Options:
    usual = "stride 2, max pool" if stem.kernel >= 7 else "stride 1"
    return {label: 0 if label == usual else 2 for label in STEMS}

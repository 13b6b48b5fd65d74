"""Plain stacks of convolutions and linear layers: LeNets, VGGs, MLPs and most networks written by hand."""

import itertools
import math
from collections.abc import Iterator

from geoviz.checkpoints.families import family as parts
from geoviz.checkpoints.families.chains import chains, norms_along
from geoviz.checkpoints.families.family import SIZE, Family, Options, Picks
from geoviz.checkpoints.families.geometry import Geometry, geometries
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.input_sizes import Sizes, size_costs, sizes
from geoviz.checkpoints.units import Unit, Weights
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers

_GEOMETRIES = 600  # kept for each input size
_VGG_STAGES = ((1, 1, 2, 4), (2, 2, 2, 4), (2, 2, 3, 6), (2, 2, 4, 8))  # convolutions of each width
_TRIED_AT_ONCE = 24
_POOLED_INPUTS = 8
# From a label to the steps that follow a layer.
ORDERS = {
    "norm, activation, pool": ("norm", "activation", "pool"),
    "activation, norm, pool": ("activation", "norm", "pool"),
    "activation, pool, norm": ("activation", "pool", "norm"),
    "norm, pool, activation": ("norm", "pool", "activation"),
    "pool, norm, activation": ("pool", "norm", "activation"),
    "norm, activation": ("norm", "activation"),
    "activation, norm": ("activation", "norm"),
}
_ORDER_COSTS = {
    "norm, activation, pool": 0,
    "activation, norm, pool": 1,
    "activation, pool, norm": 1.5,
    "norm, pool, activation": 1,
    "pool, norm, activation": 1.5,
}
_NOT_MONOTONIC = ("GELU", "SiLU", "Mish", "Hardswish")  # They don't commute with max pooling.


def families(weights: Weights, data: Dataset, hints: Hints) -> Iterator[Family]:
    for cost, chain in chains(weights, data.spec.shape[0], len(data.class_names)):
        stack = _Stack(
            weights, chain, data.spec.shape, sizes(data, hints), most_layouts=_GEOMETRIES if cost == 0 else 10
        )
        if stack.layouts:
            # A first try at the two usual styles; the search takes it from there.
            styles = [{}, {"activation": "Tanh", "pooling": "average"}, {"activation": "Sigmoid", "pooling": "average"}]
            few = stack.likeliest(_TRIED_AT_ONCE if cost == 0 else 4)
            starts = few + [start | style for style in styles[1:] for start in few[:4] if len(chain) < 8]
            skips = dict.fromkeys(stack.skip_choices(), "after activation")
            variants = [{"order": "activation, norm, pool"}] if weights.norms else []
            if skips:
                variants.append(skips)
            starts += [start | variant for variant in variants for start in few]
            if cost == 0:
                starts += stack.with_pooled_input()
            yield Family(
                title=stack.title(),
                weights=weights,
                choices=stack.choices(),
                sizes=stack.sizes,
                build=stack.build,
                channels=stack.channels,
                cost=cost,
                starts=starts,
                joint_moves=stack.moves,
            )


class _Stack:
    def __init__(
        self, weights: Weights, chain: list[Unit], shape: tuple[int, ...], input_sizes: Sizes, most_layouts: int
    ) -> None:
        self.weights = weights
        self.chain = chain
        self.most_layouts = most_layouts
        self.convs = [unit for unit in chain if unit.kind == "conv"]
        self.linears = [unit for unit in chain if unit.kind == "linear"]
        self.norm_after, self.norm_before = norms_along(chain, weights)
        self.channels = chain[0].inputs if self.convs else None
        self.sizes = input_sizes
        self.layouts: dict[str, Geometry] = {}
        self.costs: Options = {}
        self.fitting: list[tuple[str, str]] = []  # input sizes and layouts that go together
        by_shape: dict[tuple[int, ...], list[tuple[float, Geometry]]] = {}
        for size_label, size in self.sizes.items():
            if not size.tried_first:
                continue
            if (resized := size.shape_after(shape)) not in by_shape:
                by_shape[resized] = list(self._geometries(resized))
            for cost, geometry in by_shape[resized]:
                label = str(geometry) or "no convolutions"
                self.layouts[label] = geometry
                self.costs[label] = min(cost, self.costs.get(label, cost))
                self.fitting.append((size_label, label))
        self.fitting.sort(key=lambda each: self.sizes[each[0]].cost + self.costs[each[1]])

    def _geometries(self, shape: tuple[int, ...]) -> Iterator[tuple[float, Geometry]]:
        if not self.convs:
            if math.prod(shape) == self.chain[0].inputs:
                yield 0.0, Geometry((), None)
        elif len(shape) == 3:
            positions = self.linears[0].inputs // self.convs[-1].outputs if self.linears else 1
            yield from itertools.islice(
                geometries(self.weights, self.convs, (shape[1], shape[2]), positions), self.most_layouts
            )

    def title(self) -> str:
        if not self.convs:
            return f"MLP ({'-'.join(map(str, [self.chain[0].inputs, *(unit.outputs for unit in self.chain)]))})"
        stages = tuple(len(list(same)) for _, same in itertools.groupby(unit.outputs for unit in self.convs))
        if stages in _VGG_STAGES and all(unit.kernel == 3 for unit in self.convs):
            return f"VGG-{len(self.convs) + 3}"
        return f"CNN ({len(self.convs)} conv and {len(self.linears)} linear layers)"

    def likeliest(self, count: int, near: Geometry | None = None, within: int = 0) -> list[dict[str, str]]:
        fitting = (each for each in self.fitting if near is None or near.distance(self.layouts[each[1]]) <= within)
        return [{SIZE: size, "layout": layout} for size, layout in itertools.islice(fitting, count)]

    def moves(self, picks: Picks) -> list[dict[str, str]]:
        near = self.layouts[picks["layout"]]
        shifted = [{"layout": str(each)} for each in near.shifted() if str(each) in self.layouts]
        nearby = self.likeliest(10, near, 1) + self.likeliest(10, near, 2)
        return shifted + nearby + self.likeliest(4) + self.with_pooled_input()

    def with_pooled_input(self) -> list[dict[str, str]]:
        """A stride in the first layer nearly makes up for a pool before it, so these are tried in any case."""
        pooled = [each for each in self.fitting if self.sizes[each[0]].pools]
        return [{SIZE: size, "layout": layout} for size, layout in pooled[:_POOLED_INPUTS]]

    def choices(self) -> dict[str, Options]:
        acts = parts.activations(self.weights)
        averages = self.weights.mentions("(?<!adaptive)av(era)?ge?_?pool")
        choices = {
            SIZE: size_costs(self.sizes),
            "layout": self.costs,
            "activation": acts,
            **parts.group_choices(self.weights),
        }
        choices["order"] = _ORDER_COSTS
        if self.convs:
            choices["pooling"] = {"max": 0, "average": -1 if averages else 1.5}
            choices["last pooling"] = {"average": 0, "maximum": 1}
            choices["dense activation"] = {"the same": 0, "ReLU": 1, "Tanh": 3, "Sigmoid": 4}
            choices["dense order"] = {"norm, activation": 0, "activation, norm": 0.5}
            choices["flatten"] = {"channels first": 0, "channels last": 4}
        if len(self.chain) <= 9:
            choices |= {f"activation after layer {i}": {"yes": 0, "no": 2.5} for i in range(1, len(self.chain))}
            choices["convolutions"] = {"activated": 0, "not activated": 3}
        return choices | self.skip_choices()

    def skip_choices(self) -> dict[str, Options]:
        """A skip connection may span any two convolutions that end on the width that they start from."""
        choices = {}
        for number, (a, b) in enumerate(itertools.pairwise(self.convs), start=1):
            if a.inputs == b.outputs and len(self.convs) <= 10:
                skip = 0 if "res" in a.name.lower() else 1.2
                choices[f"skip from layer {number}"] = {
                    "none": 0.1,
                    "after activation": skip,
                    "before activation": skip + 0.5,
                }
        return choices

    def build(self, picks: Picks) -> Layers:
        geometry = self.layouts[picks["layout"]]
        layers: list[Layer] = []
        number = 0
        while number < len(self.convs):
            first = self._conv_stage(number, picks)
            skip = picks.get(f"skip from layer {number + 1}", "none")
            if skip == "none":
                layers += first
            else:
                number += 1
                branch = first + self._conv_stage(number, picks)
                # The sum follows the last layer with weights, or the last one that isn't a pool.
                kept = max(
                    i
                    for i, layer in enumerate(branch)
                    if layer.name or (skip == "after activation" and layer.kind not in parts.POOLING.values())
                )
                layers += [Layer("sum", branches=(branch[: kept + 1], ())), *branch[kept + 1 :]]
            number += 1
        if geometry.pooled_to:
            layers.append(Layer(parts.LAST_POOLING[picks["last pooling"]], (geometry.pooled_to,)))
        if picks.get("flatten") == "channels last":
            layers.append(Layer("channels last"))
        layers.append(Layer("flatten"))
        for number, unit in enumerate(self.linears, start=len(self.convs)):
            layers += self._linear_stage(number, unit, picks)
        return tuple(layers)

    def _linear_stage(self, number: int, unit: Unit, picks: Picks) -> Layers:
        activation = picks.get("dense activation", "the same")
        if activation == "the same":
            activation = picks["activation"]
        steps = {
            "norm": self._norm(self.norm_after, unit, picks),
            "activation": self._activation(number, activation, picks),
            "pool": (),
        }
        order = ORDERS[picks.get("dense order", picks["order"])]
        before = self._norm(self.norm_before, unit, picks)
        return (*before, Layer("linear", name=unit.name), *(layer for name in order for layer in steps[name]))

    def _conv_stage(self, number: int, picks: Picks) -> Layers:
        unit = self.convs[number]
        step = self.layouts[picks["layout"]].steps[number]
        activation = None if picks.get("convolutions") == "not activated" else picks["activation"]
        steps = {
            "norm": self._norm(self.norm_after, unit, picks),
            "activation": self._activation(number, activation, picks),
            "pool": parts.pool(picks["pooling"], *step.pool) if step.pool else (),
        }
        order = [name for name in ORDERS[picks["order"]] if steps[name]]
        if order[-2:] == ["pool", "activation"] and picks["pooling"] == "max" and activation not in _NOT_MONOTONIC:
            order[-2:] = ["activation", "pool"]  # The same function, which the search should try only once.
        layers = self._norm(self.norm_before, unit, picks) + parts.conv(unit, step.stride, step.padding, step.dilation)
        return layers + tuple(layer for name in order for layer in steps[name])

    def _norm(self, owners: dict[Unit, Unit], unit: Unit, picks: Picks) -> Layers:
        return parts.norm(owners.get(unit), self.weights, picks)

    def _activation(self, number: int, label: str | None, picks: Picks) -> Layers:
        if number == len(self.chain) - 1 or picks.get(f"activation after layer {number + 1}") == "no":
            return ()
        learned = self.weights.of_kind("prelu")
        if len(learned) == 1 or number < len(learned):
            return (Layer("PReLU", (), learned[min(number, len(learned) - 1)].name),)
        return parts.activation(label, self.weights) if label else ()

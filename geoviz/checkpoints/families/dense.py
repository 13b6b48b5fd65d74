"""DenseNets, with or without bottlenecks."""

import re
from collections.abc import Iterator
from functools import partial

from geoviz.checkpoints.families import family as parts
from geoviz.checkpoints.families.family import SIZE, Family, Picks
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.input_sizes import size_costs, sizes
from geoviz.checkpoints.units import Unit, Weights, natural
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers

Stage = list[tuple[Unit, Unit]]  # a norm and its convolution, once or twice; a lone 1x1 is a transition


def families(weights: Weights, data: Dataset, hints: Hints) -> Iterator[Family]:
    convs = weights.of_kind("conv")
    norms = weights.norms
    stem = next((unit for unit in convs if unit.inputs in (data.spec.shape[0], 3)), None)
    if stem is None or data.spec.kind != "image":
        return
    convs = [unit for unit in convs if unit is not stem]
    if not weights.ordered:  # The first transition belongs between the first two blocks, whatever they are called.
        convs.sort(key=lambda unit: (natural("".join(re.findall(r"\d+", unit.name)[:1])), natural(unit.name)))
    stages: list[Stage] = []
    width = stem.outputs
    while convs:
        bottleneck = len(convs) > 1 and convs[0].kernel == 1 < convs[1].kernel and convs[0].outputs > convs[1].outputs
        taken = convs[: 2 if bottleneck and _parent(convs[0]) == _parent(convs[1]) else 1]
        stage = []
        for unit in taken:
            norm = next((n for n in norms if _parent(n) == _parent(unit) and n.outputs == unit.inputs), None)
            if norm is None or taken[0].inputs != width:
                return
            norms.remove(norm)
            stage.append((norm, unit))
        stages.append(stage)
        convs = convs[len(taken) :]
        is_transition = taken[-1].kernel == 1
        width = taken[-1].outputs if is_transition else width + taken[-1].outputs
    if len(stages) > 1 and parts.pooled_head(width, weights.of_kind("linear"), ()):
        choices = {
            "activation": parts.activations(weights),
            "stem": parts.stem_choices(stem),
            **parts.group_choices(weights),
        }
        input_sizes = sizes(data, hints, large=stem.kernel >= 7 or not data.are_photographs)
        choices |= {"new features go": {"last": 0, "first": 0.5}, SIZE: size_costs(input_sizes)}
        starts = [{"new features go": "first"}, *parts.size_starts(input_sizes, stem), {}]
        yield Family(
            title=f"DenseNet-{sum(map(len, stages)) + 2}",
            weights=weights,
            choices=choices,
            sizes=input_sizes,
            build=partial(_build, weights=weights, stem=stem, stages=stages, outer=norms, width=width),
            channels=stem.inputs,
            starts=starts,
        )


def _parent(unit: Unit) -> str:
    return unit.name.rpartition(".")[0]


def _build(picks: Picks, weights: Weights, stem: Unit, stages: list[Stage], outer: list[Unit], width: int) -> Layers:
    """`outer` are the norms outside the stages, and `width` is the number of channels after the last stage."""
    act = parts.activation(picks["activation"], weights)
    stride, pooled = parts.STEMS[picks["stem"]]

    def activated_norm(channels: int) -> Layers:
        return sum((parts.norm(unit, weights, picks) + act for unit in outer if unit.outputs == channels), ())

    layers = parts.conv(stem, stride) + activated_norm(stem.outputs)
    if pooled:
        layers += parts.pool("max", size=3, stride=2, padding=1)
    for stage in stages:
        branch: Layers = sum((parts.norm(norm, weights, picks) + act + parts.conv(unit) for norm, unit in stage), ())
        if stage[-1][1].kernel == 1:
            layers += branch + parts.pool("average", size=2, stride=2)
        else:
            branches = ((), branch) if picks["new features go"] == "last" else (branch, ())
            layers += (Layer("concatenate", branches=branches),)
    return layers + activated_norm(width) + (parts.pooled_head(width, weights.of_kind("linear"), act) or ())

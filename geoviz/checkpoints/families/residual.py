"""ResNets of any width and depth: basic or bottleneck blocks, activated before or after, with any shortcut."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from geoviz.checkpoints.families import family as parts
from geoviz.checkpoints.families.family import SIZE, Family, Options, Picks
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.input_sizes import size_costs, sizes
from geoviz.checkpoints.units import Unit, Weights, shared_prefix
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers


class _BareShortcut(NamedTuple):
    """A shortcut without weights, which shrinks the maps and adds channels of zeros."""

    averages: bool  # or else subsamples
    pads_both_sides: bool  # or else only the end
    cost: float


_BARE_SHORTCUTS = {
    "subsample, pad both sides": _BareShortcut(averages=False, pads_both_sides=True, cost=0),
    "average, pad the end": _BareShortcut(averages=True, pads_both_sides=False, cost=1),
    "average, pad both sides": _BareShortcut(averages=True, pads_both_sides=True, cost=1),
    "subsample, pad the end": _BareShortcut(averages=False, pads_both_sides=False, cost=1),
}


@dataclass
class _Block:
    branch: list[Unit]
    shortcut: Unit | None
    norms: list[Unit] = field(default_factory=list)
    shortcut_norm: Unit | None = None

    @property
    def convs(self) -> list[Unit]:
        return [*self.branch, *filter(None, [self.shortcut])]

    @property
    def shortcut_is_preactivated(self) -> bool:
        """Whether its shortcut has a norm of its own before the convolution."""
        if not (self.shortcut and self.shortcut_norm):
            return False
        if self.shortcut.inputs == self.shortcut.outputs:
            return self.shortcut_norm.position < self.shortcut.position
        return self.shortcut_norm.outputs == self.shortcut.inputs


def families(weights: Weights, data: Dataset, hints: Hints) -> Iterator[Family]:
    convs = weights.of_kind("conv")
    linears = weights.of_kind("linear")
    stem = next((unit for unit in convs if unit.inputs in (data.spec.shape[0], 3)), None)
    if stem is None or data.spec.kind != "image":
        return
    for depth in (2, 3):
        blocks = _blocks([unit for unit in convs if unit is not stem], stem.outputs, depth)
        if not blocks or not parts.pooled_head(blocks[-1].branch[-1].outputs, linears, ()):
            continue
        outer = _share_out_norms(blocks, weights)
        for preactivated in (False, True):
            if all(_norms_fit(block, preactivated) for block in blocks):
                input_sizes = sizes(data, hints, large=stem.kernel >= 7 or not data.are_photographs)
                starts = parts.size_starts(input_sizes, stem)
                starts += [{"stem": label} for label in parts.STEMS]
                yield Family(
                    title=_title(blocks, stem, preactivated),
                    weights=weights,
                    choices=_choices(weights, stem, blocks, preactivated) | {SIZE: size_costs(input_sizes)},
                    sizes=input_sizes,
                    build=partial(
                        _build, weights=weights, stem=stem, blocks=blocks, outer=outer, preactivated=preactivated
                    ),
                    channels=stem.inputs,
                    starts=starts,
                )


def _blocks(convs: list[Unit], width: int, depth: int) -> list[_Block] | None:
    """A shortcut is a convolution beside a block that reads the block's input and matches its output."""
    blocks: list[_Block] = []
    while convs:
        ways = []
        if len(convs) > depth:  # The shortcut may be stored after its branch or before it.
            ways = [_Block(convs[:depth], shortcut=convs[depth]), _Block(convs[1 : depth + 1], shortcut=convs[0])]
        block = next((way for way in [*ways, _Block(convs[:depth], None)] if _fits(way, width, depth)), None)
        if block is None:
            return None
        blocks.append(block)
        convs = convs[len(block.convs) :]
        width = block.branch[-1].outputs
    return blocks


def _fits(block: _Block, width: int, depth: int) -> bool:
    branch = block.branch
    shortcut = block.shortcut
    if (
        len(branch) < depth
        or branch[0].inputs != width
        or branch[1].kernel == 1
        or (branch[0].kernel == 1) != (depth == 3)
    ):
        return False
    if any(
        a.outputs % b.inputs if b is branch[1] and depth == 3 else a.outputs != b.inputs
        for a, b in itertools.pairwise(branch)
    ):
        return False
    out = branch[-1].outputs
    if shortcut is None:
        return out >= width
    return (shortcut.inputs, shortcut.outputs) == (width, out) and (
        out != width or (shortcut.kernel == 1 and depth == 2)
    )


def _share_out_norms(blocks: list[_Block], weights: Weights) -> list[Unit]:
    """Gives each block its norms, by its names' common prefix or else by position, and returns those left."""
    left = weights.norms
    for block, following in itertools.zip_longest(blocks, blocks[1:]):
        prefix = shared_prefix([unit.name for unit in block.convs])
        own = [unit for unit in left if unit.name.startswith(prefix)]
        if sum(unit.name.startswith(prefix) for unit in weights.of_kind("conv")) > len(block.convs):
            start = min(unit.position for unit in block.convs)
            end = min(unit.position for unit in following.convs) if following else len(weights.units)
            own = [unit for unit in left if start < unit.position < end][: len(block.convs)]
        left = [unit for unit in left if unit not in own]
        if block.shortcut and len(own) > len(block.branch):
            block.shortcut_norm = max(reversed(own), key=partial(_affinity, block.shortcut, block.branch[0]))
        block.norms = [unit for unit in own if unit is not block.shortcut_norm]
    return left


def _affinity(shortcut: Unit, branch_start: Unit, norm: Unit) -> tuple[bool, bool]:
    parent = shortcut.name.rpartition(".")[0] + "."
    in_its_module = norm.name.startswith(parent) and not branch_start.name.startswith(parent)
    follows_it = norm.position == shortcut.position + 1
    return in_its_module, follows_it


def _norms_fit(block: _Block, preactivated: bool) -> bool:
    widths = [unit.outputs for unit in block.branch]
    if preactivated:
        widths = [block.branch[0].inputs, *widths[:-1]]
    return [unit.outputs for unit in block.norms] in (widths, [])


def _title(blocks: list[_Block], stem: Unit, preactivated: bool) -> str:
    depth = sum(len(block.branch) for block in blocks) + 2
    first = blocks[0].branch
    if preactivated and len(first) == 2 and stem.outputs == 16 and first[0].outputs > 16:
        return f"WRN-{depth + 2}-{first[0].outputs / 16:g}"
    return f"PreAct ResNet-{depth}" if preactivated else f"ResNet-{depth}"


def _choices(weights: Weights, stem: Unit, blocks: list[_Block], preactivated: bool) -> dict[str, Options]:
    choices = {
        "activation": parts.activations(weights),
        "stem": parts.stem_choices(stem),
        **parts.group_choices(weights),
    }
    choices |= {"stem activation": {"yes": 0, "no": 2}, "last pooling": {"average": 0, "maximum": 2}}
    choices["first block"] = {"keeps the size": 0, "halves it": 2}
    choices["later widening"] = {"halves the size": 0, "keeps it": 3}
    if preactivated:
        choices["shortcut reads"] = {"the activated input": 0, "the input": 0.5}
    else:
        choices["block activation"] = {"after the sum": 0, "before the sum": 2, "both": 2, "neither": 2}
    choices["stride on"] = {"the first 3x3": 0, "the first layer": 1, "the last 3x3": 3}
    if any(block.shortcut is None and block.branch[0].inputs != block.branch[-1].outputs for block in blocks):
        choices["shortcut"] = {label: shortcut.cost for label, shortcut in _BARE_SHORTCUTS.items()}
    return choices


def _build(
    picks: Picks, weights: Weights, stem: Unit, blocks: list[_Block], outer: list[Unit], preactivated: bool
) -> Layers:
    """`outer` are the norms outside the blocks."""
    act = parts.activation(picks["activation"], weights)
    width = blocks[-1].branch[-1].outputs
    norm = partial(parts.norm, weights=weights, picks=picks)
    last_norm = next((unit for unit in reversed(outer) if unit.outputs == width and preactivated), None)
    stem_norm = next((unit for unit in outer if unit.outputs == stem.outputs and unit is not last_norm), None)
    stride, pooled = parts.STEMS[picks["stem"]]
    activated = (bool(stem_norm) or not preactivated) == (picks["stem activation"] == "yes")
    layers = parts.conv(stem, stride) + norm(stem_norm)
    if activated:
        layers += act
    if pooled:
        layers += parts.pool("max", size=3, stride=2, padding=1)
    for number, block in enumerate(blocks):
        changes = block.shortcut or block.branch[0].inputs != block.branch[-1].outputs
        if number == 0:
            halves = picks["first block"] == "halves it"
        else:
            halves = bool(changes) and picks["later widening"] == "halves the size"
        layers += _block_layers(
            block, stride=2 if halves else 1, preactivated=preactivated, weights=weights, picks=picks
        )
    head = parts.pooled_head(width, weights.of_kind("linear"), act, picks["last pooling"]) or ()
    if last_norm:
        layers += norm(last_norm) + act
    return layers + head


def _block_layers(block: _Block, stride: int, preactivated: bool, weights: Weights, picks: Picks) -> Layers:
    act = parts.activation(picks["activation"], weights)
    wide = [unit for unit in block.branch if unit.kernel > 1]
    strided = {"the first 3x3": wide[0], "the last 3x3": wide[-1]}.get(picks["stride on"], block.branch[0])
    stages = []
    for unit, unit_norm in itertools.zip_longest(block.branch, block.norms):
        conv = parts.conv(unit, stride if unit is strided else 1)
        norm = parts.norm(unit_norm, weights, picks)
        stages += [norm + act, conv] if preactivated else [conv + norm, act]
    shortcut = _shortcut(block, stride, weights, picks)
    if not preactivated:
        if picks["block activation"] not in ("before the sum", "both"):
            stages.pop()
        summed = (Layer("sum", branches=(sum(stages, ()), shortcut)),)
        return summed + act if picks["block activation"] in ("after the sum", "both") else summed
    if block.shortcut and block.shortcut_is_preactivated:
        shortcut = parts.norm(block.shortcut_norm, weights, picks) + act + parts.conv(block.shortcut, stride)
    elif block.shortcut and picks["shortcut reads"] == "the activated input":
        return (*stages[0], Layer("sum", branches=(sum(stages[1:], ()), shortcut)))
    return (Layer("sum", branches=(sum(stages, ()), shortcut)),)


def _shortcut(block: _Block, stride: int, weights: Weights, picks: Picks) -> Layers:
    if block.shortcut:
        return parts.conv(block.shortcut, stride) + parts.norm(block.shortcut_norm, weights, picks)
    how = _BARE_SHORTCUTS[picks.get("shortcut", "subsample, pad the end")]
    layers: Layers = ()
    if stride > 1:
        layers += parts.pool("average", size=2, stride=2, ceil=True) if how.averages else (Layer("subsample", (2,)),)
    added = block.branch[-1].outputs - block.branch[0].inputs
    if added > 0:
        front = added // 2 if how.pads_both_sides else 0
        layers += (Layer("zero channels", (front, added - front)),)
    return layers

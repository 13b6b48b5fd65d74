"""Putting a plain stack's layers in an order that fits, and giving each its norm."""

import itertools
import re
from collections.abc import Iterator

from geoviz.checkpoints.units import Unit, Weights

_MOST_STEPS = 3000
_MOST_LAYERS = 30
_MOST_UNUSED = 2  # People define layers that their forward pass never calls.


def chains(weights: Weights, image_channels: int, classes: int) -> list[tuple[float, list[Unit]]]:
    """The likeliest orders with their costs: the file's own if it fits.

    The data may hold only some of the model's classes, so a head with `classes` outputs is only likelier.
    """
    units = weights.of_kind("conv", "linear")
    if len(units) > _MOST_LAYERS:
        return []
    budget = itertools.count()

    def extend(chain: list[Unit], rest: list[Unit]) -> Iterator[list[Unit]]:
        for unit in rest:
            if next(budget) < _MOST_STEPS and (_follows(chain[-1], unit) if chain else _starts(unit, image_channels)):
                yield from extend([*chain, unit], [other for other in rest if other is not unit])
        if chain and len(rest) <= _MOST_UNUSED:
            yield chain

    def cost(chain: list[Unit]) -> float:
        swaps = sum(a.kind == b.kind and a.position > b.position for a, b in itertools.pairwise(chain))
        unused = len(units) - len(chain)
        swap_cost = 2 if weights.ordered else 1
        head_cost = 0 if chain[-1].outputs == classes else 2
        return 3 * unused + swap_cost * swaps + head_cost

    found = sorted(((cost(chain), chain) for chain in extend([], units)), key=lambda each: each[0])
    kept = 6 if len(units) < 8 else 2
    return [(chain_cost - found[0][0], chain) for chain_cost, chain in found[:kept]]


def _starts(unit: Unit, image_channels: int) -> bool:
    return unit.kind == "linear" or unit.inputs in (image_channels, 3)


def _follows(before: Unit, unit: Unit) -> bool:
    if unit.kind == "linear":
        return unit.inputs == before.outputs or (before.kind == "conv" and unit.inputs % before.outputs == 0)
    depthwise = unit.inputs == 1 and unit.outputs % before.outputs == 0 and unit.kernel > 1
    return before.kind == "conv" and (unit.inputs == before.outputs or depthwise)


def norms_along(chain: list[Unit], weights: Weights) -> tuple[dict[Unit, Unit], dict[Unit, Unit]]:
    """The norm after each layer that has one, and the norm before the first layer of each kind."""
    after: dict[Unit, Unit] = {}
    before: dict[Unit, Unit] = {}
    firsts = list({unit.kind: unit for unit in reversed(chain)}.values())
    for width in {norm.outputs for norm in weights.norms}:
        layers = [unit for unit in chain if unit.outputs == width]
        norms = [unit for unit in weights.norms if unit.outputs == width]
        for norm in norms:
            free = [unit for unit in layers if unit not in after]
            if free:
                after[free[0] if len(norms) >= len(layers) else _likeliest_owner(norm, free, chain)] = norm
            elif reader := next((unit for unit in firsts if unit.inputs == width), None):
                before[reader] = norm
    return after, before


def _likeliest_owner(norm: Unit, free: list[Unit], chain: list[Unit]) -> Unit:
    """The layer just before it in the file, else the one with its number, else the first."""
    numbers = re.findall(r"\d+", norm.name)
    adjacent = [unit for unit in free if unit.position == norm.position - 1 and unit is not chain[-1]]
    return next(iter(adjacent + [unit for unit in free if re.findall(r"\d+", unit.name) == numbers] + free))

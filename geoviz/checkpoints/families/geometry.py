"""The paddings, strides and pools that would carry an image through some convolutions to the first linear layer."""

import heapq
import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from geoviz.checkpoints.units import Unit, Weights

Pool = tuple[int, int, int, bool]  # size, stride, padding, rounding up
_POOLS: dict[Pool, float] = {
    (2, 2, 0, False): 0,
    (3, 2, 0, False): 2.5,
    (3, 2, 1, False): 3,
    (2, 2, 1, False): 3,
    (3, 3, 0, False): 3,
    (2, 2, 0, True): 3.5,
    (4, 4, 0, False): 4,
    (2, 1, 0, False): 4,
}
_POOLS_OF_DEEP_NETWORKS = list(_POOLS)[:3]


class Step(NamedTuple):
    padding: int
    stride: int
    dilation: int
    pool: Pool | None

    def __str__(self) -> str:
        words = [f"pad {self.padding}"]
        if self.stride > 1:
            words.append(f"stride {self.stride}")
        if self.pool:
            size, stride, padding, ceil = self.pool
            words.append(f"pool {size}" if stride == size else f"pool {size}/{stride}")
            if padding:
                words.append("padded")
            if ceil:
                words.append("up")
        return " ".join(words)

    def after(self, side: int, kernel: int) -> int:
        side = (side + 2 * self.padding - self.dilation * (kernel - 1) - 1) // self.stride + 1
        if self.pool and side > 0:
            size, stride, padding, ceil = self.pool
            steps = (side + 2 * padding - size) / stride
            side = (math.ceil(steps) if ceil else math.floor(steps)) + 1
        return side


class Geometry(NamedTuple):
    steps: tuple[Step, ...]
    pooled_to: int | None  # the side after a last, adaptive pooling

    def __str__(self) -> str:
        words = [str(step) for step in self.steps]
        if self.pooled_to:
            words.append(f"pool to {self.pooled_to}")
        return ", ".join(words)

    def shifted(self) -> Iterator["Geometry"]:
        """With one pool moved to the next layer or the last, or turned into a stride; or with no padding at all."""
        yield self._replace(steps=tuple(step._replace(padding=0) for step in self.steps))
        unpooled_end = (*self.steps[:-1], *(step._replace(pool=None) for step in self.steps[-1:]))
        yield self._replace(steps=tuple(step._replace(padding=0) for step in unpooled_end))
        for i, (a, b) in enumerate(itertools.pairwise(self.steps)):
            swapped = (a._replace(pool=b.pool), b._replace(pool=a.pool))
            yield self._replace(steps=(*self.steps[:i], *swapped, *self.steps[i + 2 :]))
        for i, step in enumerate(self.steps):
            strided = step._replace(pool=None, stride=2 if step.pool else step.stride)
            yield self._replace(steps=(*self.steps[:i], strided, *self.steps[i + 1 :]))

    def distance(self, other: "Geometry") -> int:
        return sum(a != b for a, b in zip(self.steps, other.steps, strict=True))


def geometries(
    weights: Weights, convs: list[Unit], image: tuple[int, int], positions: int
) -> Iterator[tuple[float, Geometry]]:
    """Those that end on this many positions, likeliest first: a best-first search with exact costs to go."""
    options = [
        list(_steps(weights, unit, following, flattens=positions > 1 or len(convs) > 7))
        for unit, following in itertools.zip_longest(convs, convs[1:])
    ]
    side = math.isqrt(positions)
    deep = len(convs) > 5
    large_stem = convs[0].kernel >= 7  # As in AlexNet, whose stride is followed by pools.

    @cache
    def outcomes(depth: int, size: tuple[int, ...]) -> list[tuple[float, Step, tuple[int, ...]]]:
        kernel = convs[depth].shape[2:]
        every = ((cost, step, tuple(map(step.after, size, kernel))) for cost, step in options[depth])
        return [each for each in every if min(each[2]) > 0]

    @cache
    def moves(depth: int, size: tuple[int, ...], style: Any) -> list[tuple[float, Step, tuple[int, ...], Any]]:
        """Most networks pad all layers or none, and shrink their maps in one way, so a change of style costs."""
        padded, pool, strided = style
        kernel = convs[depth].kernel
        found = []
        for cost, step, after in outcomes(depth, size):
            if step.pool and step.pool != pool:
                if (pool and len(convs) > 3) or (deep and step.pool not in _POOLS_OF_DEEP_NETWORKS):
                    continue
                cost += _POOLS[step.pool]
            pads = step.padding > 0 if kernel > 1 else padded
            if padded is not None and padded != pads:
                cost += 1.7 if deep else 0.7
            cost += 0 if step.stride == 1 or strided or kernel in (4, 11) else 0.8
            first_mix = not (pool and strided) and (step.pool or pool) and (step.stride > 1 or strided)
            if first_mix and not large_stem:
                cost += 1.7
            found.append((cost, step, after, (pads, step.pool or pool, step.stride > 1 or strided)))
        return found

    def ending(size: tuple[int, ...]) -> tuple[float, int | None]:
        if math.prod(size) == positions:
            return 0.0, None
        if side * side != positions:
            return math.inf, None
        if side == 1:
            return 1, side
        return (6.5 if min(size) < side else 4.5), side

    @cache
    def to_go(depth: int, size: tuple[int, ...], style: Any) -> float:
        if depth == len(convs):
            return ending(size)[0]
        return min((cost + to_go(depth + 1, *state) for cost, _, *state in moves(depth, size, style)), default=math.inf)

    ties = itertools.count(step=-1)
    no_style_yet = (None, None, False)  # A style is whether layers are padded, their pool, and whether any is strided.
    frontier: list[Any] = [(to_go(0, image, no_style_yet), next(ties), 0.0, (), image, no_style_yet)]
    while frontier and frontier[0][0] < math.inf:
        total, _, spent, steps, size, style = heapq.heappop(frontier)
        if len(steps) == len(convs):
            yield total, Geometry(steps, ending(size)[1])
            continue
        for cost, step, *state in moves(len(steps), size, style):
            estimate = round(spent + cost + to_go(len(steps) + 1, *state), 6)
            heapq.heappush(frontier, (estimate, next(ties), spent + cost, (*steps, step), *state))


def _steps(weights: Weights, unit: Unit, following: Unit | None, flattens: bool) -> Iterator[tuple[float, Step]]:
    stated = weights.modules.get(unit.name, {})
    kernel = unit.kernel
    paddings = {padding: 2.0 for padding in (1, 2) if padding < kernel - 1}
    paddings[(kernel - 1) // 2] = 0
    paddings[0] = 0.1 if kernel == 3 else 0
    if kernel == 1:
        paddings[1] = 4
    strides = {1: 0.0, 2: 0.3}
    if kernel > 7:
        strides[4] = 0.3
    dilation = 1
    if all(isinstance(stated.get(key), list) and stated[key] for key in ("stride", "dilation")):
        strides = {max(1, int(stated["stride"][0])): 0}
        dilation = int(stated["dilation"][0])
        paddings = {int(stated["padding"][0]): 0} if isinstance(stated.get("padding"), list) else paddings
    # Maps usually shrink just before the channels grow, and before they are flattened.
    widens = following.outputs > unit.outputs if following else flattens
    if widens:
        pool_cost = 0.0
    elif unit.outputs > unit.inputs > 3:
        pool_cost = 0.3
    else:
        pool_cost = 0.7
    for padding, stride in itertools.product(paddings, strides):
        cost = paddings[padding] + strides[stride]
        if stride == 1:
            yield cost + (0.5 if widens else 0), Step(padding, stride, dilation, None)
            yield from ((cost + pool_cost, Step(padding, stride, dilation, pool)) for pool in _POOLS)
        else:
            yield cost, Step(padding, stride, dilation, None)
            for pool in _POOLS_OF_DEEP_NETWORKS:
                yield cost + pool_cost + 1.5, Step(padding, stride, dilation, pool)

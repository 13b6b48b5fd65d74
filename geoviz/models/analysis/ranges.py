"""Interval arithmetic on torch's operators: enough to tell a probability from a logit by how it was computed."""

import math
from typing import Any, NamedTuple


class Range(NamedTuple):
    low: float
    high: float

    def matches(self, other: "Range") -> bool:
        """Whether it lies within the other, and isn't so narrow that it would do so by chance."""
        slack = 1e-2  # for the rounding of weights that add up to 1, and for an epsilon inside a logarithm
        return other.low - slack <= self.low and self.high <= other.high + slack and self.high - self.low > 0.5


UNBOUNDED = Range(-math.inf, math.inf)
PROBABILITY = Range(0.0, 1.0)
LOG_PROBABILITY = Range(-math.inf, 0.0)

_FIXED = {
    "sigmoid": PROBABILITY,
    "hardsigmoid": PROBABILITY,
    "_softmax": PROBABILITY,
    "log_sigmoid_forward": LOG_PROBABILITY,
    "_log_softmax": LOG_PROBABILITY,
    "tanh": Range(-1.0, 1.0),
    "erf": Range(-1.0, 1.0),
    **dict.fromkeys(("gt", "ge", "lt", "le"), PROBABILITY),
}
# Their results lie among the values of their first argument.
_SELECTING = {
    *("clone", "_to_copy", "cat", "stack", "index", "index_select", "gather", "repeat", "flip", "nan_to_num"),
    *("mean", "median", "amax", "amin", "round", "avg_pool2d", "_adaptive_avg_pool2d", "max_pool2d_with_indices"),
}
UNDERSTOOD = {
    *_FIXED,
    *_SELECTING,
    *("copy", "max", "min", "maximum", "minimum", "where", "add", "sub", "rsub", "neg", "mul", "div", "reciprocal"),
    *("sum", "pow", "sqrt", "prod", "exp", "log", "clamp", "clamp_min", "clamp_max", "hardtanh"),
}


def hull(ranges: list[Range]) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


def range_after(name: str, args: list[Any], terms: float) -> Range:
    """The range of the result of an operator in `UNDERSTOOD`, whose tensors and numbers are given as ranges.

    `terms` is how many of the first argument's values go into each of the result's.
    """
    if name in _FIXED:
        return _FIXED[name]
    if name in _SELECTING:
        return args[0]
    match name, args:
        case "copy", [_, source, *_]:
            return source
        case ("maximum" | "minimum", [a, b]) | ("where", [_, a, b]):
            return hull([a, b])
        case "max" | "min", [a, *_]:
            return a
        case "add", [a, b]:
            return Range(a.low + b.low, a.high + b.high)
        case ("sub", [a, b]) | ("rsub", [b, a]):
            return Range(a.low - b.high, a.high - b.low)
        case "neg", [a]:
            return Range(-a.high, -a.low)
        case "mul", [a, b]:
            return _product(a, b)
        case "div", [a, b]:
            return _product(a, _reciprocal(b))
        case "reciprocal", [a]:
            return _reciprocal(a)
        case "sum", [a, *_]:
            return _product(a, Range(terms, terms))
        case "pow" | "sqrt" | "prod", [a, *_] if a.matches(PROBABILITY):
            return PROBABILITY
        case "exp", [a]:
            return Range(0.0, math.exp(a.high) if a.high < 700 else math.inf)
        case "log", [a] if a.high > 0:
            return Range(-math.inf, math.log(a.high))
        case "clamp" | "clamp_min" | "hardtanh", [a, floor, *ceiling]:
            return _clamped(a, floor, *ceiling)
        case "clamp_max", [a, ceiling]:
            return _clamped(a, None, ceiling)
    return UNBOUNDED


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return Range(min(corners), max(corners))


def _reciprocal(a: Range) -> Range:
    return Range(1 / a.high, 1 / a.low) if a.low > 0 else UNBOUNDED


def _clamped(a: Range, floor: Range | None, ceiling: Range | None = None) -> Range:
    if floor:
        a = Range(max(a.low, floor.low), max(a.high, floor.high))
    if ceiling:
        a = Range(min(a.low, ceiling.low), min(a.high, ceiling.high))
    return a

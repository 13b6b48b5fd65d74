"""A rebuilt network as a diagram of its layers, in HTML."""

import itertools
from html import escape

from geoviz.checkpoints.findings import Findings
from geoviz.models.blueprint import Layer, Layers
from geoviz.palette import BLUE, GREEN, GREY, ORANGE, PINK
from geoviz.views.style import faded

_COLOURS = {"conv": BLUE, "linear": BLUE, "core": BLUE, "sum": PINK, "concatenate": PINK}
_COLOURS |= dict.fromkeys(("normalize", "resize", "pad", "repeat channel"), ORANGE)
_COLOURS |= dict.fromkeys(("max pool", "average pool", "average to", "maximum to"), GREEN)


def layer_diagram(findings: Findings) -> str:
    layers = tuple(map(Layer.from_json, findings.layers))
    shapes = dict(findings.tensors)
    core = findings.best.architecture if findings.best else ""
    return f'<div style="font-size:0.8rem;line-height:1.35">{_row(layers, shapes, core)}</div>'


def _row(layers: Layers, shapes: dict[str, tuple[int, ...]], core: str) -> str:
    """Repeats of a block and the activation after it are drawn once."""
    groups: list[list[str]] = []
    for before, layer in zip((None, *layers), layers, strict=False):
        if before and before.branches and not (layer.branches or layer.name):
            groups[-1].append(_box(layer, shapes, core))
        else:
            groups.append([_box(layer, shapes, core)])
    boxes = []
    for group, repeats in itertools.groupby(groups):
        count = len(list(repeats))
        boxes += [*group, f"<b>× {count}</b>"] if count > 1 else group
    return f'<div style="display:flex;flex-wrap:wrap;gap:4px;align-items:center">{"".join(boxes)}</div>'


def _box(layer: Layer, shapes: dict[str, tuple[int, ...]], core: str) -> str:
    colour = _COLOURS.get(layer.kind, GREY)
    if layer.branches:
        sign = "+" if layer.kind == "sum" else "joined with"
        inside = f"<div>{sign}</div>".join(_row(each, shapes, core) if each else "input" for each in layer.branches)
        style = f"border:1px solid {colour};display:flex;flex-wrap:wrap;gap:4px;align-items:center"
    else:
        inside = escape(_label(layer, shapes.get(f"{layer.name}.weight", ()), core))
        style = f"background:{faded(colour, 0.2)}"
    return f'<div style="{style};border-radius:5px;padding:3px 7px">{inside}</div>'


def _label(layer: Layer, shape: tuple[int, ...], core: str) -> str:
    match layer.kind, layer.args:
        case "conv", (stride, padding, _):
            label = f"conv {shape[2]}×{shape[3]}, {shape[0]}"
            if stride > 1:
                label += f", stride {stride}"
            if padding > 0:
                label += f", pad {padding}"
            return label
        case "linear", _:
            return f"linear {shape[1]} → {shape[0]}"
        case "normalize", scale:
            return "mean {}, std {}".format(*(" ".join(f"{x:.4g}" for x in values) for values in scale))
        case "max pool" | "average pool", (size, stride, *_):
            label = f"{layer.kind} {size}"
            if stride != size:
                label += f", stride {stride}"
            return label
        case "batch norm" | "class order" | "zero channels", _:
            return layer.kind
    return core if layer.kind == "core" else " ".join([layer.kind, "×".join(map(str, layer.args))]).strip()

"""What people do to an image before their first layer."""

from typing import Literal, NamedTuple

from geoviz.checkpoints.stored_scale import Scale
from geoviz.checkpoints.units import Weights
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers

FEW_IMAGES = 1000
NO_SCALE: Scale = ((0.0,), (1.0,))
_CIFAR_MEAN = (0.4914, 0.4822, 0.4465)
_ANY: dict[Scale, float] = {NO_SCALE: 0, ((0.5,), (0.5,)): 0.3, ((0.0,), (1 / 255,)): 2, ((0.5,), (1.0,)): 2.5}
_GREY: dict[Scale, float] = {((0.1307,), (0.3081,)): 0}
_COLOUR: dict[Scale, float] = {
    (_CIFAR_MEAN, (0.2023, 0.1994, 0.201)): 0,
    (_CIFAR_MEAN, (0.247, 0.2435, 0.2616)): 0,
    ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)): 0.3,
    (_CIFAR_MEAN, (1.0, 1.0, 1.0)): 2.5,
}


class InputSize(NamedTuple):
    """How an image is brought to the size that a network takes."""

    change: Literal["resize", "pad"] | None
    side: int | None  # afterwards; None if there is no change
    cost: float  # 0 is usual, and more is rarer

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape if self.side is None else (shape[0], self.side, self.side)


Sizes = dict[str, InputSize]  # by the label that the user sees
UNCHANGED: Sizes = {"as it is": InputSize(change=None, side=None, cost=0.0)}


def sizes(shape: tuple[int, ...], given: int | None, large: bool = False) -> Sizes:
    """The sizes to try on data of this shape. `large` adds those that ImageNet's networks are fed."""
    if len(shape) != 3 or (given, given) == shape[1:]:
        return UNCHANGED
    costs = {given: 0.0} if given else {32: 1.5, 28: 4, 64: 5}
    if large and not given:
        costs |= {64: 3, 96: 4, 128: 4, 224: 2}
    options = {} if given else dict(UNCHANGED)
    for side, cost in costs.items():
        if (side, side) != shape[1:]:
            options[f"resized to {side}"] = InputSize("resize", side, cost)
        if shape[1] == shape[2] and side - shape[1] in (2, 4, 8):
            options[f"padded to {side}"] = InputSize("pad", side, cost + 0.5)
    return options


def size_costs(options: Sizes) -> dict[str, float]:
    return {label: size.cost for label, size in options.items()}


def scales(weights: Weights, data: Dataset, channels: int) -> dict[Scale, float]:
    if data.spec.kind != "image":
        return {NO_SCALE: 0}
    if weights.scale:
        return {weights.scale: 0}
    options = dict(_ANY)
    if data.spec.shape[0] == 1:
        options |= _GREY
    if channels == 3:
        options |= _COLOUR
    pixels = data.train.limited(2000).inputs().transpose(0, 1).flatten(1)
    mean = tuple(round(x, 4) for x in pixels.mean(dim=1).tolist())
    std = tuple(round(x, 4) for x in (pixels.std(dim=1) + 1e-6).tolist())
    # Where published figures are near the data's own statistics, people will have used those.
    usual = [each for each in options if len(each[0]) == len(mean) and _gap(each, (mean, std)) < 0.012]
    if usual:
        return options | {usual[0]: 0}
    # A few images are unlikely to be the whole training set, whose statistics their owner would have taken.
    return options | {(mean, std): 2 if len(data.train) < FEW_IMAGES else 0}


def _gap(a: Scale, b: Scale) -> float:
    return max(abs(x - y) for x, y in zip(a[0] + a[1], b[0] + b[1], strict=True))


def scale_label(scale: Scale) -> str:
    mean, std = (",".join(f"{x:.4g}" for x in values) for values in scale)
    return {NO_SCALE: "none (0 to 1)", ((0.0,), (1 / 255,)): "0 to 255"}.get(scale, f"mean {mean} std {std}")


def input_layers(size: InputSize, scale: Scale, shape: tuple[int, ...], channels: int) -> Layers:
    side = size.shape_after(shape)[-1]
    layers: list[Layer] = []
    if size.change == "resize":
        layers.append(Layer("resize", (side, side)))
    elif size.change == "pad":
        layers.append(Layer("pad", ((side - shape[-1]) // 2,)))
    if len(shape) == 3 and shape[0] == 1 < channels:
        layers.append(Layer("repeat channel", (channels,)))
    if scale != NO_SCALE:
        layers.append(Layer("normalize", scale))
    return tuple(layers)

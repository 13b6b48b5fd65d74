"""What people do to an image before their first layer."""

from geoviz.checkpoints.stored_scale import Scale
from geoviz.checkpoints.units import Weights
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers

AS_IT_IS = "as it is"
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


def sizes(shape: tuple[int, ...], given: int | None, large: bool = False) -> dict[str, float]:
    """`large` adds the sizes that ImageNet's networks are fed."""
    if len(shape) != 3 or (given, given) == shape[1:]:
        return {AS_IT_IS: 0}
    costs = {given: 0.0} if given else {32: 1.5, 28: 4, 64: 5}
    if large and not given:
        costs |= {64: 3, 96: 4, 128: 4, 224: 2}
    options = {} if given else {AS_IT_IS: 0.0}
    for side, cost in costs.items():
        if (side, side) != shape[1:]:
            options[f"resized to {side}"] = cost
        if shape[1] == shape[2] and side - shape[1] in (2, 4, 8):
            options[f"padded to {side}"] = cost + 0.5
    return options


def sized(size: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if size == AS_IT_IS:
        return shape
    side = int(size.split()[-1])
    return shape[0], side, side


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
    # The data's own statistics stand under their usual digits, if they have any.
    usual = [each for each in options if len(each[0]) == len(mean) and _gap(each, (mean, std)) < 0.012]
    return options | {usual[0] if usual else (mean, std): 0}


def _gap(a: Scale, b: Scale) -> float:
    return max(abs(x - y) for x, y in zip(a[0] + a[1], b[0] + b[1], strict=True))


def scale_label(scale: Scale) -> str:
    mean, std = (",".join(f"{x:.4g}" for x in values) for values in scale)
    return {NO_SCALE: "none (0 to 1)", ((0.0,), (1 / 255,)): "0 to 255"}.get(scale, f"mean {mean} std {std}")


def input_layers(size: str, scale: Scale, shape: tuple[int, ...], channels: int) -> Layers:
    side = sized(size, shape)[-1]
    layers: list[Layer] = []
    if size.startswith("resized"):
        layers.append(Layer("resize", (side, side)))
    elif size.startswith("padded"):
        layers.append(Layer("pad", ((side - shape[-1]) // 2,)))
    if len(shape) == 3 and shape[0] == 1 < channels:
        layers.append(Layer("repeat channel", (channels,)))
    if scale != NO_SCALE:
        layers.append(Layer("normalize", scale))
    return tuple(layers)

"""What people do to an image before their first layer."""

from geoviz.checkpoints.units import Weights
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers

Scale = tuple[tuple[float, ...], tuple[float, ...]]  # mean and std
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
    costs = {given: 0.0} if given else {32: 1.5, 28: 4, 64: 5} | ({64: 3, 96: 4, 128: 4, 224: 2} if large else {})
    options = {} if given else {AS_IT_IS: 0.0}
    for side, cost in costs.items():
        if (side, side) != shape[1:]:
            options[f"resized to {side}"] = cost
        if shape[1] == shape[2] and side - shape[1] in (2, 4, 8):
            options[f"padded to {side}"] = cost + 0.5
    return options


def sized(size: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape if size == AS_IT_IS else (shape[0], *[int(size.split()[-1])] * 2)


def scales(weights: Weights, data: Dataset, channels: int) -> dict[Scale, float]:
    if data.spec.kind != "image":
        return {NO_SCALE: 0}
    options = _ANY | (_GREY if data.spec.shape[0] == 1 else {}) | (_COLOUR if channels == 3 else {})
    pixels = data.train.limited(2000).inputs().transpose(0, 1).flatten(1)
    own = tuple(
        tuple(round(x, 4) for x in values.tolist()) for values in (pixels.mean(dim=1), pixels.std(dim=1) + 1e-6)
    )
    # The data's own statistics stand under their usual digits, if they have any.
    usual = [each for each in options if len(each[0]) == len(own[0]) and _gap(each, (own[0], own[1])) < 0.012]
    options |= {usual[0] if usual else (own[0], own[1]): 0}
    return options | ({weights.scale: -3} if weights.scale else {})


def _gap(a: Scale, b: Scale) -> float:
    return max(abs(x - y) for x, y in zip(a[0] + a[1], b[0] + b[1], strict=True))


def scale_label(scale: Scale) -> str:
    mean, std = (",".join(f"{x:.4g}" for x in values) for values in scale)
    return {NO_SCALE: "none (0 to 1)", ((0.0,), (1 / 255,)): "0 to 255"}.get(scale, f"mean {mean} std {std}")


def input_layers(size: str, scale: Scale, shape: tuple[int, ...], channels: int) -> Layers:
    side, layers = sized(size, shape)[-1], list[Layer]()
    if size != AS_IT_IS:
        layers.append(
            Layer("resize", (side, side)) if size.startswith("resized") else Layer("pad", ((side - shape[-1]) // 2,))
        )
    if len(shape) == 3 and shape[0] == 1 < channels:
        layers.append(Layer("repeat channel", (channels,)))
    return (*layers, *[Layer("normalize", scale)] * (scale != NO_SCALE))

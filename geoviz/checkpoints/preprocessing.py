"""The means and stds that people use, and the layers that stand before a network's first."""

from geoviz.checkpoints.input_sizes import RARE, InputSize, decodes_photographs
from geoviz.checkpoints.stored_scale import Scale
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers
from geoviz.models.library_preprocessing import Preprocessing, for_channels, resizing_layers

FEW_IMAGES = 1000
NO_SCALE: Scale = ((0.0,), (1.0,))
_HALVES: Scale = ((0.5,), (0.5,))
_IMAGENET: Scale = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_CIFAR_MEAN = (0.4914, 0.4822, 0.4465)
_ANY: dict[Scale, float] = {NO_SCALE: 0, _HALVES: 0.3, ((0.0,), (1 / 255,)): 2, ((0.5,), (1.0,)): 2.5}
_GREY: dict[Scale, float] = {((0.1307,), (0.3081,)): 0}
_COLOUR: dict[Scale, float] = {
    (_CIFAR_MEAN, (0.2023, 0.1994, 0.201)): 0,
    (_CIFAR_MEAN, (0.247, 0.2435, 0.2616)): 0,
    _IMAGENET: 0.3,
    (_CIFAR_MEAN, (1.0, 1.0, 1.0)): 2.5,
}
# Larger photographs are less often normalised as CIFAR-10 is.
_COLOUR_PHOTOGRAPHS: dict[Scale, float] = {scale: cost + 0.7 for scale, cost in _COLOUR.items()} | {_IMAGENET: -0.1}
_PHOTOGRAPHS_MEASURED = 200


def scales(data: Dataset | None, channels: int) -> dict[Scale, float]:
    """For a network of which nothing is known."""
    if data is None:
        return _ANY | (_COLOUR_PHOTOGRAPHS if channels == 3 else {})
    if data.spec.kind != "image":
        return {NO_SCALE: 0}
    options = dict(_ANY)
    if data.spec.shape[0] == 1:
        options |= _GREY
    if channels == 3:
        options |= _COLOUR_PHOTOGRAPHS if data.are_photographs else _COLOUR
    pixels = data.train.limited(_PHOTOGRAPHS_MEASURED if data.are_photographs else 2000).inputs()
    pixels = pixels.transpose(0, 1).flatten(1)
    mean = tuple(round(x, 4) for x in pixels.mean(dim=1).tolist())
    std = tuple(round(x, 4) for x in (pixels.std(dim=1) + 1e-6).tolist())
    # Where published figures are near the data's own statistics, people will have used those.
    usual = [each for each in options if len(each[0]) == len(mean) and _gap(each, (mean, std)) < 0.012]
    if usual:
        return options | {usual[0]: min(0, options[usual[0]])}
    # A few images are unlikely to be the whole training set, whose statistics their owner would have taken.
    return options | {(mean, std): 2 if len(data.train) < FEW_IMAGES else 0}


def exported_scales(data: Dataset | None, channels: int) -> dict[Scale, float]:
    """ONNX files often come from verification benchmarks, which use ImageNet's figures on small images too."""
    options = scales(data, channels)
    if _IMAGENET not in options or decodes_photographs(data):
        return options
    return options | {_IMAGENET: 0, (_IMAGENET[0], (0.225, 0.225, 0.225)): 0}


def library_scales(preprocessings: list[Preprocessing], channels: int, data: Dataset | None) -> dict[Scale, float]:
    """A library's own for some network, and then those that people put in their place."""
    own = [_simplest((each.mean, each.std), channels) for each in preprocessings]
    costs = {own[0]: 0.0}
    others: list[tuple[Scale, float]] = [(scale, 0.8) for scale in own]
    others += [(_simplest(_IMAGENET, channels), 1), (_HALVES, 1 if channels == 1 else 1.5), (NO_SCALE, RARE)]
    if channels == 1:
        others += [((_IMAGENET[0][:1], _IMAGENET[1][:1]), 1), *((scale, 1) for scale in _GREY)]
    if not decodes_photographs(data):
        others += [(scale, 1 + cost) for scale, cost in scales(data, channels).items() if len(scale[0]) <= channels]
    for scale, cost in sorted(others, key=lambda each: each[1]):
        costs.setdefault(scale, cost)
    return costs


def _simplest(scale: Scale, channels: int) -> Scale:
    mean, std = (tuple(round(x, 6) for x in for_channels(values, channels)) for values in scale)
    return (mean[:1], std[:1]) if len(set(mean)) == len(set(std)) == 1 else (mean, std)


def _gap(a: Scale, b: Scale) -> float:
    return max(abs(x - y) for x, y in zip(a[0] + a[1], b[0] + b[1], strict=True))


def scale_label(scale: Scale) -> str:
    mean, std = (",".join(f"{x:.4g}" for x in values) for values in scale)
    return {NO_SCALE: "none (0 to 1)", ((0.0,), (1 / 255,)): "0 to 255"}.get(scale, f"mean {mean} std {std}")


def input_layers(size: InputSize, scale: Scale, shape: tuple[int, ...], channels: int) -> Layers:
    layers: list[Layer] = []
    if size.change == "resize":
        layers.append(Layer("resize", (size.side, size.side)))
    elif size.change == "pad":
        layers.append(Layer("pad", ((size.shape_after(shape)[-1] - shape[-1]) // 2,)))
    elif size.change and size.pools:
        layers.append(Layer(size.change, (2, 2, 0, False)))
    elif size.transform and not size.decoding:
        layers += resizing_layers(size.transform.model_copy(update={"channels": shape[0]}), shape)
    if len(shape) == 3 and not size.decoding:
        if shape[0] == 1 < channels:
            layers.append(Layer("repeat channel", (channels,)))
        elif (shape[0], channels) == (3, 1):
            layers.append(Layer("grey"))
    if scale != NO_SCALE:
        layers.append(Layer("normalize", scale))
    return tuple(layers)

"""The preprocessing that a timm or transformers config describes, as an `ImageTransform` with a mean and a std."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, FiniteFloat

from geoviz.data.image_fit import Fit
from geoviz.data.image_transform import ImageTransform
from geoviz.models.blueprint import Layer, Layers
from geoviz.settings import Record

_TIMM_FITS: dict[str, Fit] = {"squash": "stretch", "border": "pad"}


class Preprocessing(Record):
    transform: ImageTransform
    mean: tuple[FiniteFloat, ...]  # of pixels from 0 to 1, in the order red, green, blue
    std: tuple[Annotated[FiniteFloat, Field(gt=0)], ...]
    bgr: bool = False  # whether the network takes blue first

    def layers(self) -> Layers:
        """What stands between the transform's pixels and the network."""
        normalize = Layer("normalize", (self.mean, self.std))
        return (normalize, Layer("reverse channels")) if self.bgr else (normalize,)


def timm_preprocessing(pretrained_cfg: Mapping[str, Any], test_size: bool = False) -> Preprocessing:
    """As `timm.data.create_transform` does it. `test_size` takes the larger size that some weights recommend."""
    from timm.data import resolve_data_config

    config = resolve_data_config(pretrained_cfg={"input_size": None, **pretrained_cfg}, use_test_size=test_size)
    channels, height, width = config["input_size"]
    resized = (math.floor(height / config["crop_pct"]), math.floor(width / config["crop_pct"]))
    mean, std = (for_channels(config[name], channels) for name in ("mean", "std"))
    fit = _TIMM_FITS.get(config["crop_mode"], "crop")
    transform = ImageTransform(
        height=height,
        width=width,
        channels=channels,
        fit=fit,
        resize=resized[0] if resized[0] == resized[1] else resized,
        interpolation=config["interpolation"],
        fill=tuple(round(255 * value) for value in mean) if fit == "pad" else (0,),
    )
    return Preprocessing(transform=transform, mean=mean, std=std)


def for_channels(values: Any, channels: int) -> tuple[float, ...]:
    """A grey network may come with the statistics of the colour one that it was made from."""
    if len(values) == channels:
        return tuple(values)
    return (sum(values) / len(values),) * channels


def resizing_layers(transform: ImageTransform, shape: tuple[int, ...]) -> Layers:
    """The transform as layers that carry gradients, for data whose images all have this shape."""
    channels, height, width = shape
    layers = []
    if channels > transform.channels:
        layers.append(Layer("grey"))
    resized = transform.resized_size(height, width)
    if resized != (height, width):
        is_smooth = transform.interpolation in ("bicubic", "lanczos")
        layers.append(Layer("resize bicubic" if is_smooth else "resize", resized))
    if channels < transform.channels:
        layers.append(Layer("repeat channel", (transform.channels,)))
    if resized != (transform.height, transform.width):
        fill = tuple(value / 255 for value in transform.fill)
        layers.append(Layer("window", (*transform.corner(*resized), transform.height, transform.width, fill)))
    return tuple(layers)

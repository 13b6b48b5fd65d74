"""The ways in which people bring an image to the size that their network takes."""

from typing import Literal, NamedTuple

from geoviz.checkpoints.declared import declared_transform
from geoviz.checkpoints.findings import Hints
from geoviz.data.dataset import Dataset
from geoviz.data.image_transform import ImageTransform

_USUAL_CROP = 224 / 256  # of the shorter side
_LARGE = 200  # From this side on, people follow ImageNet's recipe, and crop.
_SIDES_OF_SMALL_NETWORKS = {32: 0, 64: 0.5, 28: 1, 128: 1, 224: 1, 48: 2, 96: 2, 100: 2, 150: 2, 256: 2}
_SIDES_OF_LARGE_NETWORKS = {224: 0, 256: 2, 128: 2, 32: 2, 64: 2, 96: 2, 160: 2, 299: 2}
_COST_OF_POOLING = 3  # before the first layer
_MOST_OF_A_LIBRARY = 4
RARE = 2  # From this cost on, only strong evidence speaks for an option.


class InputSize(NamedTuple):
    """A photograph is decoded through the transform. For data of one fixed size, every change is a layer."""

    change: Literal["resize", "pad", "max pool", "average pool", "transform", "decode"] | None
    side: int | None  # afterwards; None if there is no change
    cost: float  # 0 is usual, and more is rarer
    transform: ImageTransform | None = None
    tried_first: bool = True  # or else only as a variation of the best reading

    @property
    def decoding(self) -> ImageTransform | None:
        return self.transform if self.change == "decode" else None

    @property
    def pools(self) -> bool:
        return self.change in ("max pool", "average pool")

    def with_channels(self, channels: int) -> "InputSize":
        if self.decoding is None:
            return self
        return self._replace(transform=self.decoding.model_copy(update={"channels": channels}))

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.transform:
            return (shape[0], self.transform.height, self.transform.width)
        return shape if self.side is None else (shape[0], self.side, self.side)


Sizes = dict[str, InputSize]  # by the label that the user sees
UNCHANGED: Sizes = {"as it is": InputSize(change=None, side=None, cost=0.0)}


def decodes_photographs(data: Dataset | None) -> bool:
    """With no data at all, a network is made ready for photographs."""
    return data is None or data.are_photographs


def size_costs(options: Sizes) -> dict[str, float]:
    return {label: size.cost for label, size in options.items()}


def sizes(data: Dataset | None, hints: Hints, large: bool = False, stated: tuple[int, int] | None = None) -> Sizes:
    """The sizes to try. `large` is for networks like ImageNet's, and `stated` is the one that the file asks for."""
    given = (hints.input_size, hints.input_size) if hints.input_size else stated
    if data is None:
        return photograph_sizes(3, hints, large, given)
    shape = data.spec.shape
    if len(shape) != 3:
        return UNCHANGED
    if data.are_photographs:
        return photograph_sizes(1 if shape[0] == 1 else 3, hints, large, given)
    if hints.says_how_to_fit or hints.interpolation:
        height, width = given or shape[1:]
        plain = ImageTransform(height=height, width=width, channels=1 if shape[0] == 1 else 3, fit="stretch")
        if hints.fit == "pad" and height >= shape[1] and width >= shape[2]:  # Small images are not enlarged first.
            return _options([(plain.model_copy(update={"fit": "pad", "resize": shape[1:]}), 0, True)], "transform")
        return _options([(declared_transform(plain, hints), 0, True)], "transform")
    return _fixed_sizes(shape, given[1] if given else None, large)


def _fixed_sizes(shape: tuple[int, ...], given: int | None, large: bool) -> Sizes:
    if (given, given) == shape[1:]:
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
    if not (given or large) and shape[1] == shape[2] >= 16:
        options["max pooled by 2"] = InputSize("max pool", shape[1] // 2, _COST_OF_POOLING)
        options["average pooled by 2"] = InputSize("average pool", shape[1] // 2, _COST_OF_POOLING)
    return options


def photograph_sizes(channels: Literal[1, 3], hints: Hints, large: bool, given: tuple[int, int] | None) -> Sizes:
    sides = _SIDES_OF_LARGE_NETWORKS if large else _SIDES_OF_SMALL_NETWORKS
    shapes = {given: 0.0} if given else {(side, side): cost for side, cost in sides.items()}
    ways = []
    for (height, width), cost in shapes.items():
        plain = ImageTransform(height=height, width=width, channels=channels)
        fits = [plain] if hints.says_how_to_fit else _usual_fits(plain)
        ways += [(declared_transform(fit, hints), cost + 0.5 * rank, rank == 0) for rank, fit in enumerate(fits)]
    return _options(ways, "decode")


def _usual_fits(plain: ImageTransform) -> list[ImageTransform]:
    """Resize((n, n)), and Resize(m) with CenterCrop(n), the more usual first."""
    stretched = plain.model_copy(update={"fit": "stretch"})
    if plain.height != plain.width:
        return [stretched, plain]
    inner = plain.model_copy(update={"resize": round(plain.height / _USUAL_CROP)})
    return [inner, stretched, plain] if plain.height >= _LARGE else [stretched, plain, inner]


def library_sizes(transforms: list[ImageTransform], side: int | None, data: Dataset | None, hints: Hints) -> Sizes:
    """`transforms` are a library's own for some network, and `side` the size that the weights were changed to."""
    if side := hints.input_size or side:
        transforms = [declared_transform(each, Hints(input_size=side)) for each in transforms]
    own = list(dict.fromkeys(transforms))[:_MOST_OF_A_LIBRARY]
    usual = own[0]
    plain = ImageTransform(height=usual.height, width=usual.width, channels=usual.channels)
    if hints.says_how_to_fit:
        ways: list[tuple[ImageTransform, float, bool]] = [(declared_transform(plain, hints), 0.0, True)]
    else:
        ways = [(usual, 0.0, True), *((each, 0.3 if each.height == usual.height else RARE, False) for each in own[1:])]
        ways += [(each, 0.3 if rank < 2 else 1.0, False) for rank, each in enumerate(_usual_fits(plain))]
    if data and not data.are_photographs:
        if hints.says_how_to_fit:
            return sizes(data, hints, stated=(usual.height, usual.width))
        fixed = sizes(data, hints, large=True, stated=(side, side) if side else None)
        return fixed | _options([(each, RARE + cost, first) for each, cost, first in ways], "transform")
    if not (side or hints.says_how_to_fit):
        others = photograph_sizes(usual.channels, hints, large=True, given=None).values()
        ways += [(size.transform, RARE + size.cost, False) for size in others if size.transform and size.tried_first]
    return _options([(declared_transform(each, hints), cost, first) for each, cost, first in ways], "decode")


def _options(ways: list[tuple[ImageTransform, float, bool]], change: Literal["transform", "decode"]) -> Sizes:
    """Each way is a transform, its cost, and whether it is tried first."""
    options: Sizes = {}
    for transform, cost, tried_first in sorted(ways, key=lambda way: way[1]):
        options.setdefault(_label(transform), InputSize(change, transform.height, cost, transform, tried_first))
    return options


def _label(transform: ImageTransform) -> str:
    size = _size_text((transform.height, transform.width))
    if transform.fit == "crop":
        label = f"resized to {_size_text(transform.resize) if transform.resize else size} and cropped to {size}"
    else:
        verb = "stretched" if transform.fit == "stretch" else "padded"
        label = f"{verb} to {size}"
        if transform.fit == "stretch" and transform.resize:
            label = f"stretched to {_size_text(transform.resize)} and cropped to {size}"
    return label if transform.interpolation == "bilinear" else f"{label}, {transform.interpolation}"


def _size_text(size: int | tuple[int, int]) -> str:
    height, width = (size, size) if isinstance(size, int) else size
    return str(height) if height == width else f"{width}x{height}"

"""Turning a transformers image processor into an `ImageTransform` with a mean and a std.

Each family's processor has rules of its own. So it is shown a few images, and only a transform that gives the same
pixels is accepted.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geoviz.data.image_transform import LARGEST_SIDE, ImageTransform
from geoviz.errors import UserError
from geoviz.models.library_preprocessing import Preprocessing, for_channels
from geoviz.models.safe_config import check_names_nothing, check_plain_arguments
from geoviz.models.transformers_networks import image_classifiers, import_transformers

_PROBE_SIZES = ((301, 452), (375, 250), (200, 200), (97, 131))  # with crops that round differently
_CLASS_KEYS = ("image_processor_type", "feature_extractor_type")
# How the families' published models differ from ImageNet's statistics and a crop of 224 from 256. The processors'
# own defaults are no guide: ResNet's has 384 pixels and a mean of 0.5.
_STRETCHING_FAMILIES = {
    "vit",
    "vit_msn",
    "beit",
    "data2vec-vision",
    "swin",
    "swinv2",
    "swiftformer",
    "siglip",
    "ijepa",
    "pvt",
    "pvt_v2",
    "segformer",
    "efficientnet",
}
_CROP_SHARES = {"clip": 1.0, "metaclip_2": 1.0, "bit": 1.0, "poolformer": 0.9}
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_SCALES = {
    ("vit", "beit", "data2vec-vision", "bit", "siglip", "ijepa", "mobilenet_v1", "mobilenet_v2"): ((0.5,), (0.5,)),
    ("clip", "metaclip_2"): ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    ("mobilevit", "mobilevitv2"): ((0.0,), (1.0,)),
}


class NoSuchTransformError(UserError):
    """The processor does something other than a resize and a centre crop."""

    def __init__(self, message: str, nearest: Preprocessing) -> None:
        super().__init__(message)
        self.nearest = nearest


def transformers_preprocessing(model_type: str, config: Mapping[str, Any], channels: int = 3) -> Preprocessing:
    """`config` is the content of preprocessor_config.json. An empty one gives the family's defaults."""
    processor = _processor(model_type, config)
    generator = np.random.default_rng(0)
    probes = [_image(generator.integers(256, size=(*size, channels))) for size in _PROBE_SIZES]
    wanted = [_processed(processor, probe) for probe in probes]
    mean, std, bgr = _colour_scale(processor, channels)
    pixels = [255 * ((each[..., ::-1] if bgr else each) * std + mean) for each in wanted]
    for transform in _candidates(processor, *wanted[0].shape):
        if all(_same(transform(probe), each) for probe, each in zip(probes, pixels, strict=True)):
            return Preprocessing(transform=transform, mean=mean, std=std, bgr=bgr)
    # The square probe gives the size, since it may depend on the image's proportions.
    nearest = list(_candidates(processor, *wanted[2].shape))[-3]
    raise NoSuchTransformError(
        f"{type(processor).__name__} does something other than a resize and a centre crop.",
        Preprocessing(transform=nearest, mean=mean, std=std, bgr=bgr),
    )


def usual_preprocessing(model_type: str, size: int | list[int] | None, channels: int = 3) -> Preprocessing:
    """That of the family's published ImageNet models, at the size in the network's config. It is a guess."""
    height, width = size if isinstance(size, list) else (size or 224, size or 224)
    crops = model_type not in _STRETCHING_FAMILIES and height == width
    transform = ImageTransform(
        height=height,
        width=width,
        channels=1 if channels == 1 else 3,
        fit="crop" if crops else "stretch",
        resize=int(height / _CROP_SHARES.get(model_type, 0.875)) if crops else None,
        interpolation="bilinear" if model_type in ("vit", "mobilenet_v1", "mobilenet_v2") else "bicubic",
        convention="transformers",
    )
    mean, std = next((scale for kinds, scale in _SCALES.items() if model_type in kinds), _IMAGENET)
    return Preprocessing(
        transform=transform,
        mean=for_channels(mean, channels),
        std=for_channels(std, channels),
        bgr=model_type.startswith("mobilevit"),
    )


def _processor(model_type: str, config: Mapping[str, Any]) -> Any:
    """Its class is one of those that the library lists for its image classifiers."""
    transformers = import_transformers()
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES as table

    check_names_nothing(config)
    known = {kind: table[kind].get("torchvision") for kind in image_classifiers() if kind in table}
    name = next((str(config[key]) for key in _CLASS_KEYS if config.get(key)), None) or known.get(model_type)
    name = (name or "").replace("FeatureExtractor", "ImageProcessor").removesuffix("Fast").removesuffix("Pil")
    if name not in known.values():
        raise UserError(
            f"'{name[:80]}' is not an image processor of transformers' classifiers. Remove preprocessor_config.json, "
            "and declare the input size, the mean and the std."
        )
    processor_class = getattr(transformers, name)
    options = {*processor_class.valid_kwargs.__annotations__, "default_to_square"} - {"device", "return_tensors"}
    arguments = {key: value for key, value in config.items() if key in options}
    check_plain_arguments(arguments)
    processor = processor_class(**arguments)
    sides = [side for size in (processor.size, processor.crop_size) if size for _, side in size]
    if max(sides, default=0) > LARGEST_SIDE:
        raise UserError(f"The processor's config asks for images larger than {LARGEST_SIDE:,} pixels. Correct it.")
    return processor


def _image(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels.astype(np.uint8).squeeze())


def _processed(processor: Any, image: Image.Image) -> NDArray[np.float64]:
    pixels = processor(image, return_tensors="pt")["pixel_values"][0]
    return np.asarray(pixels.permute(1, 2, 0), np.float64)


def _colour_scale(processor: Any, channels: int) -> tuple[tuple[float, ...], tuple[float, ...], bool]:
    """The mean, the std and whether blue comes first, from what becomes of plain black, white and red."""

    def centre(colour: tuple[int, ...]) -> NDArray[np.float64]:
        pixels = _processed(processor, _image(np.full((64, 64, channels), colour[:channels])))
        return np.asarray(pixels[pixels.shape[0] // 2, pixels.shape[1] // 2])

    black, white, red = centre((0, 0, 0)), centre((255, 255, 255)), centre((255, 0, 0))
    if not (np.isfinite([black, white]).all() and (white > black).all()):
        raise UserError("The processor's config gives no mean and std that can be used. Correct it.")
    bgr = bool(red[0] == black[0])
    if bgr:
        black, white = black[::-1], white[::-1]
    std = 1 / (white - black)
    return _rounded(-black * std), _rounded(std), bgr


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    """To the digits that float32 pixels can tell."""
    return tuple(float(f"{value:.6g}") + 0.0 for value in values)


def _candidates(processor: Any, height: int, width: int, channels: Any) -> Iterator[ImageTransform]:
    resample = Image.Resampling.BILINEAR if processor.resample is None else Image.Resampling(processor.resample)
    interpolation: Any = resample.name.lower()
    plain = ImageTransform(
        height=height, width=width, channels=channels, interpolation=interpolation, convention="transformers"
    )
    size = processor.size
    yield plain.model_copy(update={"fit": "stretch"})
    if size.height and size.width:
        yield plain.model_copy(update={"fit": "stretch", "resize": (size.height, size.width)})
    side = getattr(processor, "resize_short", None) or size.shortest_edge or size.height or height
    # LeViT's processor has the usual 224 of 256 built in.
    for shorter in (side, int(side / (getattr(processor, "crop_pct", None) or 1)), int(256 / 224 * side)):
        yield plain.model_copy(update={"resize": shorter})


def _same(ours: NDArray[np.uint8], theirs: NDArray[np.float64]) -> bool:
    return ours.shape == theirs.shape and bool(np.abs(ours - theirs).max() < 0.01)

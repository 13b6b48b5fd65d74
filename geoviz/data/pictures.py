"""Images at other sizes, and as data URIs for stored results and figures."""

import base64
import io
import math
from collections.abc import Sequence

from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from geoviz.devices import fully_supported

_THUMBNAIL_SIDE = 64
_PLAIN_GROUND = 0.35  # of the pixels


def resized(images: Tensor, size: Sequence[int]) -> Tensor:
    """NCHW images at this height and width."""
    if tuple(size) == images.shape[2:]:
        return images
    if size[0] <= images.shape[2] and size[1] <= images.shape[3]:
        return F.adaptive_avg_pool2d(fully_supported(images), (size[0], size[1])).to(images.device)
    return F.interpolate(images, tuple(size), mode="bilinear")


def thumbnails(images: Tensor, side: int = _THUMBNAIL_SIDE) -> Tensor:
    """NCHW images, shrunk if they are larger than a row of small pictures shows."""
    if (scale := side / max(images.shape[2:])) >= 1:
        return images
    size = (math.ceil(scale * images.shape[2]), math.ceil(scale * images.shape[3]))
    return resized(images, size)


def looks_like_ink(images: Tensor) -> bool:
    """Whether these are grey shapes on a black or white ground, as digits are, and not photographs."""
    if images.shape[1] != 1:
        return False
    return max(float((images < 0.04).float().mean()), float((images > 0.96).float().mean())) > _PLAIN_GROUND


def as_picture(image: Tensor) -> Image.Image:
    """From CHW in [0, 1]."""
    channels = image[:3] if len(image) >= 3 else image[:1]
    pixels = channels.detach().nan_to_num().clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).squeeze(2)
    return Image.fromarray(pixels.cpu().numpy())


def png_uri(image: Tensor) -> str:
    """A CHW image in [0, 1] as a data URI."""
    return image_uri(as_picture(image))


def jpeg_uri(image: Tensor) -> str:
    as_picture(image).save(buffer := io.BytesIO(), "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def picture_uri(image: Tensor) -> str:
    """A large one as JPEG, which is quicker to make and to send."""
    return png_uri(image) if max(image.shape[1:]) <= _THUMBNAIL_SIDE else jpeg_uri(image)


def thumbnail_uri(image: Tensor) -> str:
    return png_uri(thumbnails(image[None])[0])


def image_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

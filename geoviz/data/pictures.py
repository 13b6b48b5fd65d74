"""Images as PNG text, for stored results and figures."""

import base64
import io
import math

from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from geoviz.devices import fully_supported

_THUMBNAIL_SIDE = 64


def thumbnails(images: Tensor) -> Tensor:
    """NCHW images, shrunk if they are larger than a row of small pictures shows."""
    if (scale := _THUMBNAIL_SIDE / max(images.shape[2:])) >= 1:
        return images
    size = (math.ceil(scale * images.shape[2]), math.ceil(scale * images.shape[3]))
    return F.adaptive_avg_pool2d(fully_supported(images), size)


def png_uri(image: Tensor) -> str:
    """A CHW image in [0, 1] as a data URI."""
    channels = image[:3] if len(image) >= 3 else image[0, None]
    pixels = channels.detach().nan_to_num().clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).squeeze(2)
    return image_uri(Image.fromarray(pixels.cpu().numpy()))


def thumbnail_uri(image: Tensor) -> str:
    return png_uri(thumbnails(image[None])[0])


def image_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()

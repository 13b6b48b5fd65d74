"""Images as text for a report: large enough to judge a photograph by, and small enough to store dozens."""

import base64
import io

from PIL import Image
from torch import Tensor

from geoviz.data.pictures import png_uri

LARGEST_CRISP_SIDE = 64  # up to which single pixels are worth showing
_PREVIEW_SIDE = 256
_JPEG_QUALITY = 92


def preview_uri(image: Tensor) -> str:
    """A CHW image in [0, 1] as a data URI: a small one exactly, and a photograph as a JPEG."""
    if max(image.shape[1:]) <= LARGEST_CRISP_SIDE or len(image) not in (1, 3):
        return png_uri(image)
    pixels = image.detach().clamp(0, 1).mul(255).round().byte().permute(1, 2, 0).squeeze(2)
    picture = Image.fromarray(pixels.cpu().numpy())
    picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()

"""A classifier's answers over the plane, as a picture."""

from PIL import Image
from torch import Tensor

from geoviz.data.pictures import image_uri
from geoviz.palette import BLUE, GREEN, ORANGE, PINK, SKY, VERMILION

CLASS_COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION)
_SHADES = 12


def field_picture(logits: Tensor, side: int) -> str:
    """Each cell has its class's colour, and fades to clear at a boundary, so that it suits either theme."""
    probabilities, classes = logits.nan_to_num().softmax(dim=1).topk(2, dim=1)
    shade = ((probabilities[:, 0] - probabilities[:, 1]) * _SHADES).long().clamp(max=_SHADES - 1)
    image = Image.fromarray((classes[:, 0] * _SHADES + shade).byte().view(side, side).numpy())
    alphas = [round(255 * 0.42 * (level + 0.5) / _SHADES) for level in range(_SHADES)]
    palette: list[int] = []
    for colour in CLASS_COLOURS:
        red, green, blue = bytes.fromhex(colour[1:])
        for alpha in alphas:
            palette += [red, green, blue, alpha]
    image.putpalette(palette, "RGBA")
    return image_uri(image)

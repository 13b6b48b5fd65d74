"""The latent map as pictures for its canvas, and the close-up of one of its points."""

import colorsys
import html
from collections.abc import Sequence
from typing import Any

import torch
from PIL import ImageColor
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.pictures import jpeg_uri, looks_like_ink, picture_uri, png_uri, thumbnails
from geoviz.lessons.latent_map import Answers, Decision, LatentMap
from geoviz.palette import BLUE, GREEN, MORE_COLOURS, ORANGE, PINK, SKY, VERMILION
from geoviz.views.picture_rows import Tile, filmstrip

_COLOURS = (BLUE, ORANGE, GREEN, PINK, VERMILION, SKY, MORE_COLOURS[1], MORE_COLOURS[4], "#882255", "#8C613C")
_OTHER_ANSWER = "#6B7078"
_UNSURE = "#15181E"  # what a colour fades to as the model's confidence falls
_FIELD_CELL = 48  # pixels from one image to the next
_THUMBNAIL_SIDE = 96
_MOST_IN_THE_LEGEND = 12
_SMALL_SIDE = 64  # up to which pixels are shown as squares


def class_colours(latent_map: LatentMap) -> dict[int, str]:
    """Of the classes that have images on the map. Past the palette, hues are a golden angle apart."""
    labels = latent_map.labels.unique().tolist()
    hues = (colorsys.hsv_to_rgb(0.382 * number % 1, 0.65, 0.75) for number in range(len(labels)))
    further = ["#{:02X}{:02X}{:02X}".format(*(round(255 * part) for part in hue)) for hue in hues]
    return dict(zip(labels, _COLOURS if len(labels) <= len(_COLOURS) else further, strict=False))


def _rgb(colour: str) -> Tensor:
    return torch.tensor(ImageColor.getrgb(colour)) / 255


def _field_uri(decision: Decision, colours: dict[int, str], shape: tuple[int, int]) -> str:
    """From the first image to the last, with half a cell more on every side."""
    # So many classes at that size would take much memory.
    cell = _FIELD_CELL if len(decision.classes) <= 20 else _FIELD_CELL // 3
    size = [cell * (side - 1) + 1 for side in shape]
    shares = F.interpolate(decision.probabilities[None], size, mode="bilinear", align_corners=True)
    confidence, winner = F.pad(shares, (cell // 2,) * 4, mode="replicate")[0].max(dim=0)
    palette = torch.stack([_rgb(colours.get(label, _OTHER_ANSWER)) for label in decision.classes.tolist()])
    pixels = _rgb(_UNSURE).lerp(palette[winner], 0.45 + 0.5 * confidence[..., None])
    return jpeg_uri(pixels.permute(2, 0, 1))


def map_drawing(
    latent_map: LatentMap, decision: Decision, names: Sequence[str], titles: Sequence[str]
) -> dict[str, Any]:
    """What the canvas draws whichever point is picked. `names` are the classes', and `titles` the images'."""
    rows, columns = latent_map.shape
    small = thumbnails(latent_map.images, _THUMBNAIL_SIDE).cpu()
    sheet = small.unflatten(0, (rows, columns)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
    colours = class_colours(latent_map)
    answers = decision.on_the_images.classes
    labels = latent_map.labels.tolist()
    legend = (
        [(names[label], colour) for label, colour in colours.items()] if len(colours) <= _MOST_IN_THE_LEGEND else []
    )
    if not set(decision.classes.tolist()) <= set(colours):
        legend.append(("another class", _OTHER_ANSWER))
    is_small = max(small.shape[2:]) <= _SMALL_SIDE
    return {
        "rows": rows,
        "columns": columns,
        "sheet": png_uri(sheet) if is_small else picture_uri(sheet),
        "field": _field_uri(decision, colours, latent_map.shape),
        "glows": looks_like_ink(small) and float(small.median()) < 0.5,  # Then its black ground is left out.
        "mistaken": [answer != label for answer, label in zip(answers, labels, strict=True)],
        "titles": [
            f"{title}: {names[label]}" + (f", seen as {names[answer]}" if answer != label else "")
            for title, label, answer in zip(titles, labels, answers, strict=True)
        ],
        "legend": legend,
    }


def point_html(image: Tensor, answer: Answers, shares: dict[str, float], names: Sequence[str]) -> str:
    """`shares` are those of the classes that the point is made of."""
    rendering = "pixelated" if max(image.shape[1:]) <= _SMALL_SIDE else "auto"
    seen = html.escape(names[answer.classes[0]])
    parts = ", ".join(f"{share:.0%} {html.escape(name)}" for name, share in shares.items() if share >= 0.005)
    return (
        '<div class="map-point" style="display:flex;gap:14px;align-items:center">'
        f'<img src="{picture_uri(image)}" alt="The decoded point" '
        f'style="width:150px;max-height:150px;object-fit:contain;flex:none;border-radius:8px;image-rendering:{rendering}">'
        f'<div style="min-width:0;overflow-wrap:anywhere"><b>The model sees {seen}</b><br>'
        f"with {answer.confidences[0]:.0%} confidence.<br>"
        f'<span style="font-size:0.875rem;opacity:0.75">This point is {parts}.</span></div></div>'
    )


def path_html(frames: Tensor, answers: Answers | None, names: Sequence[str]) -> str:
    """Without `answers`, room is kept for them."""
    pictures = [picture_uri(frame) for frame in thumbnails(frames, 2 * _SMALL_SIDE)]
    tiles = [Tile(picture, ["…"], title="…") for picture in pictures]
    if answers:
        ends = (answers.classes[0], answers.classes[-1])
        tiles = [
            Tile(picture, [f"{confidence:.0%}"], flagged=answer not in ends, title=names[answer])
            for picture, answer, confidence in zip(pictures, *answers, strict=True)
        ]
    return f'<div class="filmstrip">{filmstrip(tiles, width=120)}</div>'

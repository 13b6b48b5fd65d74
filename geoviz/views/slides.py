"""A path between two images as files for a slide: an animation, and its frames side by side."""

import io
from collections.abc import Sequence
from contextlib import suppress

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from geoviz.data.pictures import as_picture
from geoviz.lessons.latent_map import Answers
from geoviz.palette import BLUE, VERMILION

ANIMATION_FRAMES = 33
STRIP_FRAMES = 7
_ANIMATION_SIDE = 448
_STRIP_SIDE = 224
_STEP_MILLISECONDS = 70
_PAUSE_MILLISECONDS = 900  # at each end
_INK = "#202124"
_TRACK = "#DADCE0"


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own has few letters beyond ASCII, so one of the system's comes first."""
    for name in ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _cards(frames: Tensor, answers: Answers, names: Sequence[str], side: int) -> list[Image.Image]:
    """Each frame over a bar that shows t, and the model's answer."""
    scale = side / max(frames.shape[2:])
    size = (round(scale * frames.shape[3]), round(scale * frames.shape[2]))
    resampling = Image.Resampling.NEAREST if scale > 4 else Image.Resampling.LANCZOS
    unit = max(9, side // 32)
    font = _font(round(1.7 * unit))
    ends = (answers.classes[0], answers.classes[-1])
    cards = []
    for number, (frame, answer, confidence) in enumerate(zip(frames, *answers, strict=True)):
        card = Image.new("RGB", (side, size[1] + 4 * unit), "white")
        card.paste(as_picture(frame).resize(size, resampling), ((side - size[0]) // 2, 0))
        pen = ImageDraw.Draw(card)
        top, bottom = size[1], size[1] + unit // 2
        pen.rectangle((0, top, side, bottom), _TRACK)
        pen.rectangle((0, top, side * number / (len(frames) - 1), bottom), BLUE)
        name = names[answer]
        while len(name) > 2 and pen.textlength(f"{name}: 100%", font) > side:
            name = name[:-2] + "…"
        colour = _INK if answer in ends else VERMILION
        pen.text((side / 2, top + 2.3 * unit), f"{name}: {confidence:.0%}", colour, font, anchor="mm")
        cards.append(card)
    return cards


def animation_gif(frames: Tensor, answers: Answers, names: Sequence[str]) -> bytes:
    """There and back for ever, with a pause at each end. Every program for slides plays a GIF."""
    cards = [card.quantize(256, Image.Quantize.MEDIANCUT) for card in _cards(frames, answers, names, _ANIMATION_SIDE)]
    first, *others = cards + cards[-2:0:-1]
    one_way = [_PAUSE_MILLISECONDS] + [_STEP_MILLISECONDS] * (len(cards) - 2)
    first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=others, duration=one_way * 2, loop=0)
    return buffer.getvalue()


def strip_png(frames: Tensor, answers: Answers, names: Sequence[str]) -> bytes:
    cards = _cards(frames, answers, names, _STRIP_SIDE)
    gap = _STRIP_SIDE // 28
    strip = Image.new("RGB", (len(cards) * (_STRIP_SIDE + gap) - gap, cards[0].height), "white")
    for number, card in enumerate(cards):
        strip.paste(card, (number * (_STRIP_SIDE + gap), 0))
    strip.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()

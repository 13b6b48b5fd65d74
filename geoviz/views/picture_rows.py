"""Rows of small captioned pictures, as HTML that fits any width."""

import html
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from geoviz.palette import VERMILION

_CAPTION = (
    "font-size:0.75rem;line-height:1.3;text-align:center;"
    "overflow-wrap:normal;word-break:normal;overflow:hidden;text-overflow:ellipsis"
)
_FLAGGED = f"color:{VERMILION};font-weight:600"


class Tile(NamedTuple):
    picture: str  # a data URI
    caption: Sequence[str]  # a line each
    flagged: bool = False
    title: str = ""  # a line before the caption


def example_title(name: str) -> str:
    """An example without a file is known by its position."""
    return f"#{name}" if name.isdecimal() else name


def picture_row(tiles: Sequence[Tile], wrap: bool = True, width: int = 96, crisp: bool = True) -> str:
    """With `wrap` the tiles keep a readable size; without it they shrink to stay on one line.

    `crisp` shows each pixel as a square, which suits small images and spoils photographs.
    """
    columns = "repeat(auto-fit,minmax(54px,1fr))" if wrap else f"repeat({len(tiles)},minmax(0,1fr))"
    return _grid(
        tiles, f"grid-template-columns:{columns};gap:{6 if wrap else 3}px;max-width:{width * len(tiles)}px", crisp
    )


def filmstrip(tiles: Sequence[Tile], width: int = 96) -> str:
    """Frames on one line. Neighbours with the same title share it, which leaves room for a long class name."""
    titles = []
    for (title, flagged), run in itertools.groupby(tiles, lambda tile: (tile.title, tile.flagged)):
        style = f"grid-column:span {len(list(run))};border-top:2px solid;white-space:nowrap;{_CAPTION}"
        if flagged:
            style += f";{_FLAGGED}"
        titles.append(f'<div style="{style}" title="{html.escape(title)}">{html.escape(title)}</div>')
    frames = picture_row([tile._replace(title="") for tile in tiles], wrap=False, width=width)
    columns = f"grid-template-columns:repeat({len(tiles)},minmax(0,1fr));gap:3px;max-width:{width * len(tiles)}px"
    return f'{frames}<div style="display:grid;{columns}">{"".join(titles)}</div>'


def picture_grid(tiles: Sequence[Tile], width: int, crisp: bool) -> str:
    """Up to seven tiles of this width on a line, and three on a phone."""
    across = min(7, len(tiles))
    narrowest = f"max(88px,{100 / (across + 1):.1f}%)"
    return _grid(
        tiles,
        f"grid-template-columns:repeat(auto-fit,minmax({narrowest},1fr));gap:8px;max-width:{width * across}px",
        crisp,
    )


def _grid(tiles: Sequence[Tile], layout: str, crisp: bool) -> str:
    rendering = "pixelated" if crisp else "auto"
    return f'<div style="display:grid;{layout};image-rendering:{rendering}">{"".join(map(_tile, tiles))}</div>'


def _tile(tile: Tile) -> str:
    described = html.escape(", ".join(filter(None, [tile.title, *tile.caption])))
    flag = _FLAGGED if tile.flagged else ""
    title = _line(tile.title, "font-weight:600") if tile.title else ""
    lines = "".join(_line(each, flag) for each in tile.caption)
    return (
        f'<figure style="margin:0;min-width:0" title="{described}">'
        f'<img src="{html.escape(tile.picture)}" alt="{described}" style="width:100%;display:block;border-radius:4px">'
        f'<figcaption style="padding-top:2px">{title}{lines}</figcaption></figure>'
    )


def _line(text: str, style: str) -> str:
    """It wraps between words and between the parts of a path. A word that is too long ends in an ellipsis."""
    breakable = re.sub(r"([/_])", r"\1<wbr>", html.escape(text))
    return f'<div style="{_CAPTION};{style}">{breakable}</div>'

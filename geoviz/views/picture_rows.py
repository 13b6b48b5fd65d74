"""Rows of small captioned pictures, as HTML that fits any width."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from geoviz.palette import VERMILION


class Tile(NamedTuple):
    picture: str  # a data URI
    caption: Sequence[str]  # a line each
    flagged: bool = False
    title: str = ""  # a line before the caption


def picture_row(tiles: Sequence[Tile], wrap: bool = True, width: int = 96, crisp: bool = True) -> str:
    """With `wrap` the tiles keep a readable size; without it they shrink to stay on one line.

    `crisp` shows each pixel as a square, which suits small images and spoils photographs.
    """
    columns = "repeat(auto-fit,minmax(54px,1fr))" if wrap else f"repeat({len(tiles)},minmax(0,1fr))"
    return _grid(
        tiles, f"grid-template-columns:{columns};gap:{6 if wrap else 3}px;max-width:{width * len(tiles)}px", crisp
    )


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
    lines = [html.escape(each) for each in tile.caption]
    flag = f"color:{VERMILION};font-weight:600" if tile.flagged else ""
    title = f"<b>{html.escape(tile.title)}</b><br>" if tile.title else ""
    return (
        f'<figure style="margin:0;text-align:center"><img src="{html.escape(tile.picture)}" alt="{", ".join(lines)}" '
        'style="width:100%;display:block;border-radius:4px">'
        '<figcaption style="font-size:0.75rem;line-height:1.3;padding-top:2px;overflow-wrap:anywhere">'
        f'{title}<span style="{flag}">{"<br>".join(lines)}</span></figcaption></figure>'
    )

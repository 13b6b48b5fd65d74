"""Rows of small captioned pictures, as HTML that fits any width."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from geoviz.palette import VERMILION


class Tile(NamedTuple):
    picture: str  # a data URI
    caption: Sequence[str]  # a line each
    flagged: bool = False


def picture_row(tiles: Sequence[Tile], wrap: bool = True, width: int = 96) -> str:
    """With `wrap` the tiles keep a readable size; without it they shrink to stay on one line."""
    columns = "repeat(auto-fit,minmax(54px,1fr))" if wrap else f"repeat({len(tiles)},minmax(0,1fr))"
    grid = f"display:grid;grid-template-columns:{columns};gap:{6 if wrap else 3}px;max-width:{width * len(tiles)}px"
    return f'<div style="{grid}">{"".join(map(_tile, tiles))}</div>'


def _tile(tile: Tile) -> str:
    lines = [html.escape(each) for each in tile.caption]
    flag = f"color:{VERMILION};font-weight:600;" if tile.flagged else ""
    return (
        f'<figure style="margin:0;text-align:center"><img src="{html.escape(tile.picture)}" alt="{", ".join(lines)}" '
        'style="width:100%;display:block;border-radius:4px;image-rendering:pixelated">'
        f'<figcaption style="{flag}font-size:0.75rem;line-height:1.3;padding-top:2px;overflow-wrap:anywhere">'
        f"{'<br>'.join(lines)}</figcaption></figure>"
    )

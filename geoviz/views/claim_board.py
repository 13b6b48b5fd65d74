"""All the claims at a glance: a row for each paper, and a column for each verdict."""

import html
from collections.abc import Sequence

from geoviz.palette import GREEN, GREY, VERMILION
from geoviz.sweeps.claims import Claim
from geoviz.views.style import faded

_COLOURS = {"reproduced": GREEN, "not reproduced": VERMILION, "not run at full scale": GREY}


def claim_board(claims: Sequence[Claim]) -> str:
    """HTML. On a phone, a paper's cells lie under one another."""
    rows = []
    for paper in dict.fromkeys(claim.paper for claim in claims):
        own = [claim for claim in claims if claim.paper == paper]
        cells = "".join(_cell(verdict, own) for verdict in _COLOURS)
        rows.append(f'<b>{html.escape(paper)}</b><div style="display:flex;flex-wrap:wrap;gap:6px">{cells}</div>')
    return f'<div class="claim-board" style="display:grid;gap:4px">{"".join(rows)}</div>'


def _cell(verdict: str, claims: Sequence[Claim]) -> str:
    colour = _COLOURS[verdict]
    texts = [html.escape(claim.claim) for claim in claims if claim.verdict == verdict]
    items = "".join(f'<li style="margin:0;padding:0;font-size:inherit">{text}</li>' for text in texts)
    width = 230 if verdict == "reproduced" else 340
    look = f"flex:1 1 {width}px;padding:6px 10px;border-left:4px solid {colour};background:{faded(colour, 0.12)}"
    return (
        f'<div style="{look};font-size:0.85rem;line-height:1.3"><b>{len(texts)} {verdict}</b>'
        f'<ul style="margin:0;padding-left:1.1em;font-size:inherit">{items}</ul></div>'
    )

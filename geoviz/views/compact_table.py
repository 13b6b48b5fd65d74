"""A table of many narrow columns, as HTML that fits a laptop's page."""

import html
import math

from geoviz.views.table import Table

_MOST_COLUMNS = 19  # beside the first
_STYLE = """<style>
.compact-table { overflow-x: auto; display: grid; gap: 0.5rem; }
.compact-table table { width: 100%; border-collapse: collapse; font-size: 0.8rem; line-height: 1.25; }
.compact-table :is(th, td) { padding: 0.4rem 0.2rem; text-align: right; border-bottom: 1px solid #8885; }
.compact-table th { font-weight: 400; opacity: 0.75; vertical-align: bottom; }
.compact-table :is(th, td):first-child { text-align: left; overflow-wrap: anywhere; min-width: 6rem; }
</style>"""


def compact_table_html(table: Table) -> str:
    """Further columns go on underneath, each part with the first column again."""
    lines = [table.columns, *table.text_rows()]
    others = len(table.columns) - 1
    width = math.ceil(others / math.ceil(others / _MOST_COLUMNS))
    parts = []
    for first in range(1, others + 1, width):
        head, *body = ([line[0], *line[first : first + width]] for line in lines)
        rows = [_row(head, "th"), *(_row(cells, "td") for cells in body)]
        parts.append(f"<table>{''.join(rows)}</table>")
    return f'{_STYLE}<div class="compact-table">{"".join(parts)}</div>'


def _row(cells: list[str], tag: str) -> str:
    # A head such as "r = 0.25" may break only after its sign.
    texts = [html.escape(cell).replace(" = ", "&nbsp;= ") for cell in cells]
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"

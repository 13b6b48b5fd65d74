"""A result as a notebook's output."""

import html

from geoviz.views.table import Table


def notebook_html(summary: str, document: str) -> str:
    """The summary is plain HTML, which is still there where a viewer strips scripts. The charts are in a frame."""
    frame = (
        f'<iframe srcdoc="{html.escape(document)}" sandbox="allow-scripts" title="The whole result" '
        'style="width:100%;height:720px;border:1px solid #8885;border-radius:6px;background:white"></iframe>'
    )
    # It starts open, since a chart that is drawn while hidden gets its legend wrong.
    return f"<div>{summary}<details open><summary>Pictures, charts and tables</summary>{frame}</details></div>"


def paragraph(text: str, strong: bool = False) -> str:
    escaped = html.escape(text)
    return f"<p><b>{escaped}</b></p>" if strong else f"<p>{escaped}</p>"


def table_html(table: Table) -> str:
    """Bare, so that it takes the notebook's own style."""

    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in table.text_rows())
    return f"<table><thead>{row(table.columns, 'th')}</thead><tbody>{body}</tbody></table>"

"""A table, and its exports. Text in a cell stays text in each."""

import csv
import io
from dataclasses import dataclass, field

from geoviz.views.latex import latex_text

Cell = str | int | float | None
_WIDEST_CELL = 60  # characters, past which a LaTeX column wraps


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Cell]]
    formats: dict[str, str] = field(default_factory=dict)  # format specs for display, by column
    csv_rows: list[list[Cell]] | None = None  # the numbers, where `rows` holds them as rounded text

    def without(self, *columns: str) -> "Table":
        kept = [index for index, column in enumerate(self.columns) if column not in columns]
        return Table([self.columns[i] for i in kept], [[row[i] for i in kept] for row in self.rows], self.formats)

    def text_rows(self) -> list[list[str]]:
        def text(cell: Cell, column: str) -> str:
            if cell is None:
                return "–"
            if isinstance(cell, str):
                return cell
            return format(cell, self.formats.get(column, "," if isinstance(cell, int) else ".4g"))

        return [[text(*pair) for pair in zip(row, self.columns, strict=True)] for row in self.rows]

    def csv(self) -> str:
        """Numbers in full, with shares as fractions."""
        buffer = io.StringIO()
        rows: list[list[Cell]] = [[*self.columns], *(self.csv_rows or self.rows)]
        csv.writer(buffer).writerows(map(_escape_formula, row) for row in rows)
        return buffer.getvalue()

    def latex(self) -> str:
        """A tabular that needs no package."""
        rows = [self.columns, *self.text_rows()]
        head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
        alignments = [
            "p{9cm}" if max(map(len, cells)) > _WIDEST_CELL else "r" if number else "l"
            for number, cells in enumerate(zip(*rows, strict=True))
        ]
        start = r"\begin{tabular}{" + "".join(alignments) + "}"
        return "\n".join([start, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _escape_formula(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell

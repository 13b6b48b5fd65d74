"""CSV files with an example on each row, as Kaggle has them and as spreadsheets save them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from geoviz.data.files.arrays import Arrays, check_size
from geoviz.data.files.columns import columns_of
from geoviz.data.files.delimited import SPREADSHEET_ERROR, Grid, Line, cells_of, lines_of, separator_of
from geoviz.data.files.header import header_and_rows, made_up_header
from geoviz.data.files.numerals import is_number, is_whole
from geoviz.errors import UserError
from geoviz.wording import counted, listed

_MISSING = re.compile(r"n/?a|nan|-?inf|null|none|[-–—?.]", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?total|sum|mean|average", re.IGNORECASE)


def read_csv(path: Path) -> Arrays:
    check_size(path.stat().st_size)
    lines = lines_of(path.read_bytes())
    separator = separator_of(lines)
    header, lines = header_and_rows(lines, separator)
    width = len(header or cells_of(lines[0], separator))
    rows, notes = _without_comments(lines, separator, width)
    grid = Grid(rows, separator, width)
    too_long = grid.lengths > width
    if too_long.any():
        raise UserError(f"Line {rows[too_long.argmax()].number} has more than {width} values. Repair or remove it.")
    if header is None:
        _check_lengths(grid, width)
        header, note = made_up_header(grid, width)
        notes.append(note)
    columns = columns_of(header, grid)
    _check_lengths(grid, max(columns.label, *columns.features) + 1)
    values, number_notes = grid.numbers(columns.features)
    gaps = np.argwhere(np.isnan(values))
    if len(gaps):
        row, feature = gaps[0]
        column = columns.features[feature]
        raise UserError(
            f"Line {rows[row].number} has a value in column {column + 1} ({header[column]}) that is empty or not a "
            "number. Repair it, or remove its line or column."
        )
    inputs = values.astype(np.float32).reshape(-1, *columns.shape)
    return Arrays([(inputs, labels_in(grid, columns.label))], notes + columns.notes + number_notes)


def _without_comments(lines: list[Line], separator: str, width: int) -> tuple[list[Line], list[str]]:
    """A line that starts with # is a row if it has a row's values, as a label may start so. "# " is a comment."""
    rows = []
    commented_out = []
    for line in lines:
        cells = cells_of(line, separator) if line.starts_as_comment else None
        if cells is None:
            rows.append(line)
        elif len(cells) >= width and any(map(is_number, cells[1:])):
            if cells[0].startswith("# "):
                commented_out.append(line.number)
            else:
                rows.append(line)
    if not rows:
        raise UserError("All its rows start with '# ', as comments do. Remove that mark.")
    if not commented_out:
        return rows, []
    return rows, [f"Skipped {counted(len(commented_out), 'row')} marked as comments, on lines {listed(commented_out)}."]


def _check_lengths(grid: Grid, needed: int) -> None:
    short = grid.lengths < needed
    if short.any():
        raise UserError(
            f"Line {grid.lines[short.argmax()].number} has fewer than {needed} values. Complete or remove it."
        )


def labels_in(grid: Grid, column: int) -> NDArray[np.str_]:
    cells = grid.column(column)
    distinct = set(cells)
    words = {cell for cell in distinct if not is_number(cell)}
    for line, cell in zip(grid.lines, cells, strict=True):
        # Among words, "none" or "NA" may well be a class.
        stands_for_nothing = _MISSING.fullmatch(cell) and len(words) == 1 < len(distinct)
        if not cell or SPREADSHEET_ERROR.match(cell) or stands_for_nothing:
            raise UserError(f"Line {line.number} has no label. Repair or remove it.")
        if column == 0 and cell.startswith("#") and cell[1:] in distinct:
            raise UserError(
                f"Line {line.number} could be a comment, or have the label '{cell}'. Remove it, or rename that class."
            )
    if _TOTAL.fullmatch(cells[-1]) and cells.count(cells[-1]) == 1:
        raise UserError(f"Line {grid.lines[-1].number} ({cells[-1]}) seems to sum up the others. Remove it.")
    return np.array([_without_decimals(cell) for cell in cells])


def _without_decimals(label: str) -> str:
    """A column of floats shows the class 3 as 3.0."""
    if is_whole(label) and not label.lstrip("-").isdecimal():
        return str(int(float(label.replace(",", "."))))
    return label

"""Where a table's rows begin: after any title and comments, and after a header if it has one."""

from collections import Counter

from geoviz.data.files.columns import LABEL, plain_name
from geoviz.data.files.delimited import Grid, Line, cells_of
from geoviz.data.files.numerals import is_number, is_whole
from geoviz.errors import UserError

_LINES_SEEN = 50


def header_and_rows(lines: list[Line], separator: str) -> tuple[list[str] | None, list[Line]]:
    """The header, if there is one, and the lines from the first row of values on."""
    rows = [cells_of(line, separator) for line in lines[:_LINES_SEEN]]
    lengths = Counter(len(row) for row in reversed(rows) if any(map(is_number, row)))
    width = lengths.most_common(1)[0][0] if lengths else 0
    wide = [index for index, row in enumerate(rows) if len(row) > max(1, width // 2)]
    header, start = None, None
    for index in wide:
        row = rows[index]
        if lines[index].starts_as_comment:  # numpy.savetxt writes its header as a comment.
            row = [row[0].lstrip("# "), *row[1:]]
            if separator == " " and not row[0]:
                row = row[1:]
        words = [cell for cell in row if cell and not is_number(cell)]
        if len(words) <= 1 and len(row) >= width and not _counts_up(row):
            break
        if lines[index].starts_as_comment and len(row) != width:
            continue
        if _has_known_names(row) or _counts_up(row):
            header, start = row, index + 1
        elif header is None and len(row) >= width and not any(map(is_number, row)):
            if not lines[index].starts_as_comment:
                header, start = row, index + 1
        elif header is not None:
            break
    if start is None:
        start = next((index for index in wide if any(map(is_number, rows[index]))), len(lines))
    if not lines[start:]:
        raise UserError("It has no rows of numbers. It needs a label and the values of one example on each row.")
    return header, lines[start:]


def _has_known_names(row: list[str]) -> bool:
    names = [plain_name(cell) for cell in row]
    if sum(map(is_number, row)) > len(row) / 3:
        return False
    return any(LABEL.fullmatch(name) or name == "y" or name.startswith("pixel") for name in names)


def _counts_up(row: list[str]) -> bool:
    """pandas numbers the columns that have no name."""
    numbers = sorted(int(cell) for cell in row if cell.isdecimal() and len(cell) < 10)
    has_label = any(LABEL.fullmatch(cell.lower()) or cell == "y" for cell in row)
    if len(numbers) < max(2 if has_label else 10, len(row) - 2):
        return False
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def made_up_header(grid: Grid, width: int) -> tuple[list[str], str]:
    """The label is the first or the last column: the one that holds names, or else varied whole numbers. And a note."""
    ends = {"first": set(grid.column(0)), "last": set(grid.column(width - 1))}
    likely = [end for end, cells in ends.items() if not any(map(is_number, cells))]
    likely = likely or [end for end, cells in ends.items() if len(cells) > 1 and all(map(is_whole, cells))]
    if len(likely) != 1:
        raise UserError('It has no header, and its label could be first or last. Add a header that calls it "label".')
    values = [f"value {number}" for number in range(1, width)]
    header = ["label", *values] if likely == ["first"] else [*values, "label"]
    return header, f"It has no header, so its {likely[0]} column was taken for the label."

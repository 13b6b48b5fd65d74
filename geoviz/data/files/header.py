"""Where a table's rows begin: after any title and comments, and after a header if it has one."""

from collections import Counter

from geoviz.data.files.columns import LABEL, plain_name
from geoviz.data.files.delimited import Grid, Line, cells_of
from geoviz.data.files.numerals import is_number, is_whole
from geoviz.errors import UserError

_LINES_SEEN = 50


def header_and_rows(lines: list[Line], separator: str) -> tuple[list[str] | None, list[Line]]:
    """The header, if there is one, and the lines from the first row of values on."""
    rows = [_uncommented_cells(line, separator) for line in lines[:_LINES_SEEN]]
    lengths = Counter(len(row) for row in reversed(rows) if any(map(is_number, row)))
    width = max(lengths, key=lengths.__getitem__, default=0)
    position = _header_position(lines, rows, width)
    if position is None:
        header = None
        could_be_values = (
            index
            for index, row in enumerate(rows)
            if len(row) > max(1, width // 2) and any(map(is_number, row)) and not lines[index].text.startswith("# ")
        )
        rest = lines[next(could_be_values, len(lines)) :]
    else:
        header = rows[position]
        # Files that were joined repeat their header.
        rest = [line for line in lines[position:] if line.text.lstrip("\ufeff") != lines[position].text]
    if not rest:
        raise UserError("It has no rows of numbers. It needs a label and the values of one example on each row.")
    return header, rest


def _uncommented_cells(line: Line, separator: str) -> list[str]:
    """numpy.savetxt writes its header as a comment."""
    return cells_of(Line(line.number, line.text.removeprefix("# ")), separator)


def _header_position(lines: list[Line], rows: list[list[str]], width: int) -> int | None:
    """The first row with a column name that we know, or else the last row of words before the values."""
    position = None
    for index, row in enumerate(rows):
        is_comment = lines[index].text.startswith("# ")
        if len(row) < 2 or (is_comment and len(row) != width):
            continue
        is_full = len(row) >= width
        numbers = sum(map(is_number, row))
        if numbers == 0:
            is_known = any(map(_is_known_name, row))
            if is_full and is_known:
                return index
            # A short header is kept, so that rows with too many values are refused.
            if (is_full or is_known) and not is_comment:
                position = index
        elif is_full and (_counts_up(row) or _names_the_label(row, rows[index + 1 :])):
            return index
        elif is_full and not is_comment and 2 * numbers >= len(row):
            break
    return position


def _is_known_name(heading: str) -> bool:
    name = plain_name(heading)
    return bool(LABEL.fullmatch(name)) or name == "y" or name.startswith("pixel")


def _counts_up(row: list[str]) -> bool:
    """pandas numbers the columns that have no name."""
    numbers = sorted(int(cell) for cell in row if cell.isdecimal() and len(cell) < 10)
    if len(numbers) < max(10, len(row) - 2):
        return False
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _names_the_label(row: list[str], later_rows: list[list[str]]) -> bool:
    """Among numbers, "target" is a heading, unless it comes again as a class would."""
    later = {cell for each in later_rows if each != row for cell in each}
    return any(LABEL.fullmatch(cell.lower()) and cell not in later for cell in row)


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

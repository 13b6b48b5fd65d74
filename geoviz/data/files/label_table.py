"""A table of image files' names and their labels."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from geoviz.data.files import image_formats
from geoviz.data.files.columns import LABEL, LIKELY_LABEL, ROW_NUMBER, plain_name
from geoviz.data.files.csv_table import labels_in
from geoviz.data.files.delimited import Grid, Line, cells_of, lines_of
from geoviz.data.files.listing import File
from geoviz.data.files.numerals import is_number, is_whole
from geoviz.data.files.parts import ROLES, TRAIN, VALIDATION
from geoviz.errors import UserError
from geoviz.wording import counted, listed

SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = "\t;|, "  # The first that cuts most lines is taken, since a name may hold the later ones.
_HEAD_BYTES = 20_000
_PIXEL_HEADING = re.compile(r"(pixel|px|p)_?\d+|\d+x\d+")
_FEWEST_PIXELS = 64
_FILE_HEADING = re.compile(r"(image|img|file|photo|picture)[ _]?(id|name|path|file)?|fname|path")
_PART_HEADING = re.compile(r"split|set|subset|part|partition|data ?set|usage")


class Row(NamedTuple):
    line: int
    name: str  # perhaps without its suffix
    label: str


class LabelTable(NamedTuple):
    file: File
    rows: dict[str | None, list[Row]]  # by the role of their part, if a column gives it
    notes: list[str]


class _Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    names: int  # the column of file names


def names_images(file: File) -> bool:
    """Whether the start of a table shows file names beside something else. A table of pixels doesn't count."""
    return _layout_of(file) is not None


def _layout_of(file: File) -> _Layout | None:
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    lines = _without_comments(lines_of(head.decode(encoding, errors="replace").encode()))
    for separator in _SEPARATORS:
        rows = [cells_of(line, separator) for line in lines]
        rows = [row for row in rows if len(row) > 1]
        if len(rows) > len(lines) / 2 and (layout := _layout_of_rows(rows, separator)):
            return layout
    return None


def _layout_of_rows(rows: list[list[str]], separator: str) -> _Layout | None:
    first = rows[0]
    headings = [plain_name(cell) for cell in first]
    if any(map(_PIXEL_HEADING.fullmatch, headings)) or len(first) > _FEWEST_PIXELS:
        return None
    for column in range(len(first)):
        named = [row for row in rows if row[column:] and row[column].lower().endswith(image_formats.SUFFIXES)]
        if named and len(named) >= len(rows) / 2:
            above = rows[: rows.index(named[0])]
            return _Layout(separator, above[-1] if above else None, len(above[-1] if above else first), column)
    # Kaggle's tables leave out the suffix. With more columns, these may be an id and the features of a vector.
    for column, heading in enumerate(headings):
        is_file_heading = _FILE_HEADING.fullmatch(heading) and not ROW_NUMBER.fullmatch(heading)
        if is_file_heading or (heading in ("id", "name", "imageid", "image_id") and len(first) == 2):
            return _Layout(separator, first, len(first), column)
    return None


def _without_comments(lines: list[Line]) -> list[Line]:
    return [line for line in lines if not line.text.startswith("# ")]


def read_label_table(file: File) -> LabelTable:
    """For a file that `names_images`."""
    layout = _layout_of(file)
    assert layout is not None
    lines = _without_comments(lines_of(file.read()))
    if layout.header:
        start = next(row for row, line in enumerate(lines) if cells_of(line, layout.separator) == layout.header)
        # Files that were joined repeat their header.
        lines = [line for line in lines[start:] if line.text.lstrip("\ufeff") != lines[start].text]
    if not lines:
        raise UserError("It has no rows. Give it a file's name and its label on each row.")
    grid = Grid(lines, layout.separator, layout.width)
    if (too_long := grid.lengths > layout.width).any():
        raise UserError(
            f"Line {lines[too_long.argmax()].number} has more than {layout.width} values. Put quotes around a name "
            "that holds the separator."
        )
    header = layout.header or [f"column {number + 1}" for number in range(layout.width)]
    others = [column for column in range(layout.width) if column != layout.names]
    part_column, roles = _parts_in(grid, header, others)
    others = [column for column in others if column != part_column]
    label_columns, labels = _labels_in(grid, header, others)
    rows: dict[str | None, list[Row]] = defaultdict(list)
    for line, name, label, role in zip(lines, grid.column(layout.names), labels, roles, strict=True):
        if not name:
            raise UserError(f"Line {line.number} has no file name. Repair or remove it.")
        rows[role].append(Row(line.number, name.replace("\\", "/"), label))
    notes = []
    if left_out := [header[column] for column in others if column not in label_columns and header[column]]:
        notes.append(
            f"Left out {counted(len(left_out), 'column')} of {PurePosixPath(file.name).name}: {listed(left_out)}."
        )
    return LabelTable(file, dict(rows), notes)


def _parts_in(grid: Grid, header: list[str], columns: list[int]) -> tuple[int | None, list[str | None]]:
    """The column that says which rows are for training and which for testing, and each row's role."""
    for column in columns:
        heading = plain_name(header[column])
        cells = [cell.lower() for cell in grid.column(column)]
        if heading == "is_valid" and set(cells) <= {"true", "false", "1", "0"}:  # fastai's
            return column, [VALIDATION if cell in ("true", "1") else TRAIN for cell in cells]
        if _PART_HEADING.fullmatch(heading) and set(cells) <= ROLES.keys():
            return column, [ROLES[cell] for cell in cells]
    return None, [None] * len(grid.lines)


def _labels_in(grid: Grid, header: list[str], columns: list[int]) -> tuple[list[int], list[str]]:
    """The columns that give the labels, and each row's label."""
    headings = {column: plain_name(header[column]) for column in columns}
    unnumbered = [column for column in columns if not ROW_NUMBER.fullmatch(headings[column])]
    surely = [column for column in columns if LABEL.fullmatch(headings[column])]
    likely = [column for column in columns if LIKELY_LABEL.fullmatch(headings[column])]
    candidates = surely or likely or unnumbered
    if len(candidates) == 1:
        labels = labels_in(grid, candidates[0]).tolist()
        if fractions := [label for label in set(labels) if is_number(label) and not is_whole(label)]:
            raise UserError(f"Its labels, such as {min(fractions)}, are not whole numbers or names. Give each a class.")
        return candidates, labels
    flags = [grid.column(column) for column in unnumbered]
    if flags and all(set(cells) <= {"0", "1", "0.0", "1.0"} for cells in flags):
        labels = []
        for line, cells in zip(grid.lines, zip(*flags, strict=True), strict=True):
            marked = [header[column] for column, cell in zip(unnumbered, cells, strict=True) if float(cell)]
            if len(marked) != 1:
                raise UserError(f"Line {line.number} marks {len(marked)} classes. Give each image one class.")
            labels.append(marked[0])
        return unnumbered, labels
    found = f"could be any of {listed([header[column] for column in candidates])}" if candidates else "is missing"
    raise UserError(f'Its column of labels {found}. In the header, call just one column "label".')

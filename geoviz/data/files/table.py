"""CSV files with a row an image, as Kaggle has them and as spreadsheets save them."""

import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np

from geoviz.data.files.arrays import Part, check_size
from geoviz.errors import UserError

_LABEL = re.compile(r"labels?|class(es)?|target|y|digit|category", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"|id|index|image_?id|unnamed: 0", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LINES_SEEN = 50


def read_csv(path: Path) -> list[Part]:
    import pandas as pd

    check_size(path.stat().st_size)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError('It is not UTF-8 text. Save it as "CSV UTF-8".') from None
    # Lines keep their numbers, for the messages. A line of separators alone is an empty row.
    lines = [
        (number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(',;\t" ') and line[0] != "#"
    ]
    separator, header, first = _layout([line for _, line in lines[:_LINES_SEEN]])
    rows = lines[first:]
    width = len(header)
    if uneven := next((number for number, line in rows if line.count(separator) < width - 1), None):
        raise UserError(f"Line {uneven} has fewer than {width} values. Complete or remove it.")
    label, features = _columns(header)
    frame = pd.read_csv(
        io.StringIO("\n".join(line for _, line in rows)),
        sep=separator,
        header=None,
        names=range(max(line.count(separator) for _, line in rows) + 1),
        decimal="," if separator != "," and any("," in line for _, line in rows) else ".",
        skipinitialspace=True,
        dtype={label: str},
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    if len(frame) != len(rows):
        raise UserError("A quoted value runs over several lines. Keep each image on one line.")
    features = [column for column in features if frame[column].notna().any()]
    values = frame[features].apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)
    if len(gaps := np.argwhere(~np.isfinite(values))):
        row, column = gaps[0][0], features[gaps[0][1]]
        place = f"Line {rows[row][0]} has a value in column {column + 1} ({header[column]})"
        raise UserError(f"{place} that is empty or not a number. Repair it, or remove its line or column.")
    for bad, problem in (
        (frame.iloc[:, width:].notna().any(axis=1).to_numpy(), f"more than {width} values"),
        (frame[label].isna().to_numpy(), "no label"),
    ):
        if bad.any():
            raise UserError(f"Line {rows[int(bad.argmax())][0]} has {problem}. Repair or remove it.")
    return [(values, frame[label].str.strip().str.replace(r"^(\d+)[.,]0*$", r"\1", regex=True).to_numpy(str))]


def _layout(lines: list[str]) -> tuple[str, list[str], int]:
    """The separator, the header (made up if there is none) and the index of the first row of values."""
    longest = max(lines, key=len, default="")
    # A comma may also be a decimal mark, so another separator wins if it is nearly as common.
    separator = max(";\t|,", key=lambda mark: longest.count(mark) * (0.4 if mark == "," else 1))
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    rows = [row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)] for row in rows]
    width = max(map(len, rows), default=0)
    for index, row in enumerate(rows):
        if len(row) > max(1, width // 2):
            named = any(_LABEL.fullmatch(cell) for cell in row) or sum(not _NUMBER.fullmatch(cell) for cell in row) > 1
            if named and index + 1 < len(rows):
                return separator, row, index + 1
            if not named:
                return separator, _made_up_header(rows[index:]), index
    raise UserError("It has no rows of numbers. It needs a label and the pixels of one image on each row.")


def _made_up_header(rows: list[list[str]]) -> list[str]:
    """With no header, the label is the first or the last column: the one that holds names, or few whole numbers."""

    def like_labels(cells: list[str]) -> bool:
        worded = not any(_NUMBER.fullmatch(cell) for cell in cells)
        return worded or (all(re.fullmatch(r"\d+([.,]0*(e\+00)?)?", cell) for cell in cells) and len(set(cells)) > 1)

    first, last = (like_labels([row[end] for row in rows if row]) for end in (0, -1))
    if first == last:
        raise UserError('It has no header, and its label could be first or last. Add a header that calls it "label".')
    return list(itertools.chain(["label"] * first, ["pixel"] * (len(rows[0]) - 1), ["label"] * last))


def _columns(header: list[str]) -> tuple[int, list[int]]:
    labels = [index for index, name in enumerate(header) if _LABEL.fullmatch(name)]
    labels = [index for index in labels if header[index].lower() != "y"] or labels
    if len(labels) != 1:
        raise UserError(f'It has {len(labels) or "no"} label columns. Call the one that holds the classes "label".')
    others = [i for i, name in enumerate(header) if i != labels[0] and not _ROW_NUMBER.fullmatch(name)]
    # Beside columns that are called pixels, any other is a note.
    pixels = [i for i in others if header[i].lower().startswith("pixel")]
    return labels[0], pixels if 2 * len(pixels) > len(others) else others

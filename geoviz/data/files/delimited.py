"""Text with values in columns. Separators and decimal marks are found here, for tables, point files and logs."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoviz.data.files.numerals import is_number, value_of
from geoviz.errors import UserError

SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])(?!\w)", re.IGNORECASE)
_SEPARATORS = ";\t|, "  # On a tie, the earlier one is taken. A space stands for any run of spaces and tabs.
_USUAL_DECIMAL = {";": ",", "\t": ".", "|": ".", ",": ".", " ": "."}


class Line(NamedTuple):
    number: int
    text: str

    @property
    def starts_as_comment(self) -> bool:
        return self.text.lstrip().startswith("#") and not SPREADSHEET_ERROR.match(self.text.lstrip())


def lines_of(content: bytes) -> list[Line]:
    """Without empty rows, which a spreadsheet saves as separators alone, and without Markdown's code fences."""
    try:
        texts = [line.decode() for line in content.removeprefix(b"\xef\xbb\xbf").splitlines()]
    except UnicodeDecodeError:
        raise UserError('It is not UTF-8 text. Save it as UTF-8, or in a spreadsheet as "CSV UTF-8".') from None
    lines = [Line(number, text) for number, text in enumerate(texts, 1)]
    return [line for line in lines if line.text.strip(_SEPARATORS + '"\u00a0') and not line.text.startswith("```")]


def separator_of(lines: Sequence[Line]) -> str:
    """The separator that cuts a sample of the lines into the most numbers."""
    sample = [Line(number, text[:2000]) for number, text in lines[:: max(1, len(lines) // 50)]]

    def numbers_and_cells(separator: str) -> tuple[int, int]:
        cells = [cell for line in sample for cell in cells_of(line, separator)]
        return sum(map(is_number, cells)), len(cells)

    best = max(_SEPARATORS, key=numbers_and_cells)
    # Between tabs, a space belongs to a value such as "class 1".
    if best == " " and sum(line.text.strip().count("\t") >= 2 for line in sample) > len(sample) / 2:
        return "\t"
    return best


def cells_of(line: Line, separator: str) -> list[str]:
    """Stripped, and without the empty ones at the end."""
    text = " ".join(line.text.split()) if separator == " " else line.text
    try:
        cells = list(map(str.strip, next(csv.reader([text], delimiter=separator, skipinitialspace=True))))
    except csv.Error:
        raise UserError(f"Line {line.number} is not a row of values. Repair or remove it.") from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


class Grid:
    """The first `width` cells of each line. Each distinct text is kept and parsed once, as pixels repeat so much."""

    def __init__(self, lines: list[Line], separator: str, width: int) -> None:
        self.lines = lines
        self.separator = separator
        self.lengths = np.zeros(len(lines), int)  # how many cells each line has
        self._codes = np.zeros((len(lines), width), np.int32)
        code_of: dict[str, int] = defaultdict(itertools.count(1).__next__, {"": 0})
        for row, line in enumerate(lines):
            cells = cells_of(line, separator)
            self.lengths[row] = len(cells)
            self._codes[row, : len(cells)] = list(map(code_of.__getitem__, cells[:width]))
        self._texts = list(code_of)

    def column(self, index: int) -> list[str]:
        return [self._texts[code] for code in self._codes[:, index].tolist()]

    def numbers(self, columns: Sequence[int]) -> tuple[NDArray[np.float64], list[str]]:
        """These columns' values, with NaN for what is no number; and notes."""
        codes = self._codes[:, list(columns)]
        in_use = np.zeros(len(self._texts), bool)
        in_use[codes] = True
        # Each array here has an entry for each distinct text.
        reading = {decimal: np.array([value_of(text, decimal) for text in self._texts]) for decimal in ".,"}
        valid = {decimal: in_use & ~np.isnan(reading[decimal]) for decimal in ".,"}
        values = np.where(valid["."], reading["."], reading[","])
        ambiguous = valid["."] & valid[","] & (reading["."] != reading[","])  # such as 1.980
        if not ambiguous.any():
            return values[codes], []

        # Numbers such as 0.5 or 1.234,5 can be read only one way, and so show the file's decimal mark.
        shows = {".": valid["."] & ~valid[","], ",": valid[","] & ~valid["."]}
        marks_shown = [decimal for decimal in ".," if shows[decimal].any()]
        decimal = marks_shown[0] if marks_shown else _USUAL_DECIMAL[self.separator]
        has_thousands_mark = ambiguous & np.array([decimal not in text for text in self._texts])
        if len(marks_shown) > 1:
            doubtful = ambiguous[codes]
        elif marks_shown:  # In one column, 0.5 beside 1,980 may be a slip of the decimal mark.
            doubtful = has_thousands_mark[codes] & shows[decimal][codes].any(axis=0)
        else:  # In one column, 600 beside 1.980 speaks against the usual decimal mark.
            hundreds = ~ambiguous & (abs(values) >= 100) & (abs(values) < 1000)
            doubtful = has_thousands_mark[codes] | (ambiguous[codes] & hundreds[codes].any(axis=0))
        if doubtful.any():
            row, column = np.argwhere(doubtful)[0]
            raise _ambiguity(self.lines[row], self._texts[codes[row, column]])

        values[ambiguous] = reading[decimal][ambiguous]
        notes = []
        if has_thousands_mark.any():
            code = has_thousands_mark.argmax()
            notes.append(f"Read numbers such as {self._texts[code]} as having a thousands mark: {values[code]:.0f}.")
        elif not marks_shown and self.separator != ",":
            notes.append(f"Read numbers such as {self._texts[ambiguous.argmax()]} as having three decimals.")
        return values[codes], notes


def _ambiguity(line: Line, text: str) -> UserError:
    smaller, larger = sorted((value_of(text, decimal) for decimal in ".,"), key=abs)
    return UserError(
        f"Line {line.number} has {text}, which could be {smaller:g} or {larger:g}. "
        "Save the numbers without thousands marks, or with more or fewer than three decimals."
    )

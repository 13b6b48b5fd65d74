"""Other people's certification logs, in the format of Cohen et al."""

import re
from dataclasses import dataclass

import numpy as np

from geoviz.data.files.delimited import Grid, Line, cells_of, lines_of, separator_of
from geoviz.errors import UserError
from geoviz.smoothing.bounds import Floats

MAX_MEGABYTES = 20
_FLAGS = {"true": 1, "false": 0}
_HEADER = re.compile(r"(?=.*\bradius\b)(?=.*\bcorrect\b)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Log:
    radii: Floats  # of each image; -1 where the answer is wrong or an abstention

    def accuracy_at(self, radius: float) -> float:
        return float(np.mean(self.radii >= radius))

    @property
    def average_radius(self) -> float:
        return float(self.radii.clip(min=0).mean())


def read_log(content: bytes, name: str) -> Log:
    try:
        return Log(_radii(content))
    except UserError as error:
        raise UserError(f"{name} can't be read. {error}") from None


def _radii(content: bytes) -> Floats:
    if len(content) > MAX_MEGABYTES * 2**20:
        raise UserError(f"It is larger than {MAX_MEGABYTES} MB. Use a part of it.")
    sections: list[list[Line]] = []  # Joined logs repeat their header.
    for line in lines_of(content):
        if len(line.text) < 1000 and _HEADER.match(line.text):
            sections.append([line])
        elif sections and not line.starts_as_comment:
            sections[-1].append(line)
    radii = [radius for section in sections for radius in _section_radii(section)]
    if not radii:
        raise UserError("It needs a header with the columns radius and correct, and under it a line for each image.")
    return np.array(radii)


def _section_radii(lines: list[Line]) -> list[float]:
    separator = separator_of(lines)
    header = [cell.lower() for cell in cells_of(lines[0], separator)]
    if not {"radius", "correct"} <= set(header):  # a title that has both words
        return []
    grid = Grid(lines[1:], separator, len(header))
    values, _ = grid.numbers([header.index("radius"), header.index("correct")])
    radii, flags = values.T
    words = grid.column(header.index("correct"))
    correct = np.array([_FLAGS.get(word.lower(), flag) for word, flag in zip(words, flags, strict=True)])
    valid = np.isfinite(radii) & (radii >= 0) & np.isin(correct, (0, 1)) & (grid.lengths <= len(header))
    if not valid.all():
        number = grid.lines[valid.argmin()].number
        raise UserError(f"Line {number} lacks a radius, or a 0 or 1 under correct. Repair or remove it.")
    return list(np.where(correct == 1, radii, -1.0))

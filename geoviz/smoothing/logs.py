"""Other people's certification logs, in the format of Cohen et al."""

import csv
import math
import re
from dataclasses import dataclass

import numpy as np

from geoviz.errors import UserError
from geoviz.smoothing.bounds import Floats

MAX_MEGABYTES = 20
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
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
        return Log(np.array(_radii(content)))
    except UserError as error:
        raise UserError(f"{name} can't be read. {error}") from None


def _radii(content: bytes) -> list[float]:
    if len(content) > MAX_MEGABYTES * 2**20:
        raise UserError(f"It is larger than {MAX_MEGABYTES} MB. Use a part of it.")
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError("It is not UTF-8 text. Save it as UTF-8.") from None
    radii, columns, separator = [], list[str](), ""
    for number, line in enumerate(lines, 1):
        if len(line) < 1000 and _HEADER.match(line):  # Joined logs repeat their header.
            separator = next((mark for mark in "\t;,|" if mark in line), " ")
            columns = [cell.lower() for cell in _cells(line, separator)]
        elif {"radius", "correct"} <= set(columns) and line.strip(' \t;,|"') and not line.startswith("#"):
            cells = _cells(line[:1000], separator)
            row = dict(zip(columns, cells, strict=False))
            try:
                radius, correct = float(row["radius"].replace(",", ".")), _FLAGS[row["correct"].lower()]
                if not 0 <= radius < math.inf or any(cells[len(columns) :]):
                    raise ValueError
            except (KeyError, ValueError):
                raise UserError(
                    f"Line {number} lacks a radius, or a 0 or 1 under correct. Repair or remove it."
                ) from None
            radii.append(radius if correct else -1.0)
    if not radii:
        raise UserError("It needs a header with the columns radius and correct, and under it a line for each image.")
    return radii


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]

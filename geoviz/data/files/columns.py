"""What a table's columns are, by their names: the label, pixels, coordinates or other features."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from geoviz.data.files.delimited import Grid
from geoviz.data.files.numerals import is_number, is_whole
from geoviz.errors import UserError
from geoviz.wording import counted, listed

LABEL = re.compile(r"labels?|class(es)?|target|digit|category")
LIKELY_LABEL = re.compile(r"group|cluster|species|outcome|(class|label)[ _]?(id|name)")
ROW_NUMBER = re.compile(r"|id|index|image_?id|unnamed: 0")
_AXES = ("x", "y", "z")
_COLUMN_BEFORE_ROW = re.compile(r"x_?\d.*y_?\d|col.*row|^c\d+_?r\d")


class Columns(NamedTuple):
    label: int
    features: list[int]  # in the order of their names and numbers
    shape: tuple[int, ...]  # of one example
    notes: list[str]


def plain_name(heading: str) -> str:
    """In lower case, and without a comment mark or a unit in brackets."""
    return re.sub(r"\s*[(\[][^\d]*[)\]]$", "", heading).lstrip("#").lower()


def columns_of(header: list[str], grid: Grid) -> Columns:
    names = [plain_name(heading) for heading in header]
    candidates = [index for index, name in enumerate(names) if not ROW_NUMBER.fullmatch(name)]
    pixels = _pixel_columns(names, candidates)
    axes = [index for index in candidates if names[index] in _AXES] if {"x", "y"} <= set(names) else []
    named = set(pixels or axes)
    label, notes = _label_column(header, [index for index in candidates if index not in named], grid, bool(named))
    if pixels:
        features = pixels
    elif axes:  # Beside coordinates, a column of words is a remark.
        numeric = [index for index in candidates if index in axes or any(map(is_number, grid.column(index)))]
        features = [index for index in numeric if index != label]
    else:
        features = [index for index in candidates if index != label and any(grid.column(index))]
    if not features:
        raise UserError("It has no columns of numbers. It needs a label and the values of one example on each row.")
    unused = sorted(set(range(len(header))) - {label, *features})
    left_out = [header[index] or f"column {index + 1}" for index in unused if header[index] or any(grid.column(index))]
    if left_out:
        notes.append(f"Left out {counted(len(left_out), 'column')}: {listed(left_out)}.")
    ordered = _in_order(names, features)
    if ordered != features:
        notes.append(f"Put its columns in the order of their names: {listed([header[index] for index in ordered])}.")
    shape = _shape([names[index] for index in ordered])
    if pixels and len(shape) == 1 and not _fills_a_square(len(pixels)):
        notes.append(
            f"Its {len(pixels):,} pixels are no square image of 8×8 or more, so each row was read as a vector."
        )
    return Columns(label, ordered, shape, notes)


def _fills_a_square(count: int) -> bool:
    return count >= 64 and math.isqrt(count) ** 2 == count


def _label_column(header: list[str], others: list[int], grid: Grid, features_are_named: bool) -> tuple[int, list[str]]:
    names = {index: plain_name(header[index]) for index in others}
    called = [index for index in others if LABEL.fullmatch(names[index])]
    called = called or [index for index in others if names[index] == "y"]
    if len(called) == 1:
        return called[0], []
    if called:
        raise UserError(
            f"It has {len(called)} label columns: {listed([header[index] for index in called])}. "
            'Call the one that holds the classes "label", and remove the rest.'
        )
    likely = [index for index in others if LIKELY_LABEL.fullmatch(names[index])]
    likely = likely or [index for index in others if _could_be_labels(grid.column(index), features_are_named)]
    if len(likely) != 1:
        raise UserError('It has no label columns by name. Call the one that holds the classes "label".')
    return likely[0], [f"Took the column '{header[likely[0]]}' for the label."]


def _could_be_labels(cells: list[str], allow_numbers: bool) -> bool:
    values = set(cells) - {""}
    if not values or len(values) == len(cells) > 10:  # Ids and file names never repeat.
        return False
    return all(not is_number(value) or (allow_numbers and is_whole(value)) for value in values)


def _pixel_columns(names: list[str], columns: list[int]) -> list[int]:
    """Most of the columns, if they are called pixels or are numbered and fill an image."""
    pixels = [index for index in columns if names[index].startswith("pixel")]
    if 2 * len(pixels) <= len(columns):
        pixels = max(_series(names, columns), key=len, default=[])
        if not _fills_a_square(len(pixels)) and len(_shape([names[index] for index in pixels])) == 1:
            return []
    return pixels if 2 * len(pixels) > len(columns) else []


def _series(names: list[str], columns: list[int]) -> list[list[int]]:
    """Groups of columns whose names differ only in their numbers, and the group of the axes."""
    groups = defaultdict(list)
    for index in columns:
        if names[index] in _AXES:
            groups["x"].append(index)
        elif _place(names[index]):
            groups[re.sub(r"\d+", "0", names[index])].append(index)
    return list(groups.values())


def _place(name: str) -> tuple[int, ...]:
    """Where a column belongs in its series: (10,) for pixel10, and (row, column) for 3x28."""
    if name in _AXES:
        return (_AXES.index(name),)
    numbers = tuple(int(digits) for digits in re.findall(r"\d{1,18}", name))
    return numbers[::-1] if _COLUMN_BEFORE_ROW.search(name) else numbers


def _in_order(names: list[str], columns: list[int]) -> list[int]:
    """Each series is sorted within the positions that it takes up."""
    moved: dict[int, int] = {}
    for series in _series(names, columns):
        at_place: dict[tuple[int, ...], int] = {}
        for index in series:
            if at_place.setdefault(_place(names[index]), index) != index:
                raise UserError(f"It has the column '{names[index]}' twice. Remove or rename one.")
        moved.update(zip(series, [at_place[place] for place in sorted(at_place)], strict=True))
    return [moved.get(index, index) for index in columns]


def _shape(names: list[str]) -> tuple[int, ...]:
    """Height and width, if the names give every row and column of an image."""
    places = [_place(name) for name in names]
    if all(len(place) == 2 for place in places):
        height, width = (len({place[axis] for place in places}) for axis in (0, 1))
        if min(height, width) >= 4 and height * width == len(names) >= 64:
            return height, width
    return (len(names),)

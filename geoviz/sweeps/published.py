"""Other people's figures, as printed. Each table is a CSV in assets/published, under a line that names its source."""

import csv
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from geoviz.errors import unknown
from geoviz.paths import ASSETS
from geoviz.sweeps.plan import VARIANT, Value
from geoviz.training.config import METHOD_FIELDS, TrainConfig

_FOLDER = ASSETS / "published"


@dataclass(frozen=True)
class PublishedRow:
    place: dict[str, str]
    figures: dict[str, float]  # shares as fractions


@dataclass(frozen=True)
class Published:
    source: str
    rows: list[PublishedRow]


class Overlay(NamedTuple):
    """Somebody else's certified accuracies, to draw beside ours."""

    name: str
    radii: list[float]
    accuracies: list[float]


@cache
def published_table(name: str) -> Published:
    names = [path.stem for path in _FOLDER.glob("*.csv")]
    if name not in names:
        raise unknown("published table", name, names)
    source, *lines = (_FOLDER / f"{name}.csv").read_text("utf-8").splitlines()
    rows = []
    for cells in csv.DictReader(lines):
        place = {
            key: cells.pop(key) for key in list(cells) if key in (VARIANT, *TrainConfig.model_fields, *METHOD_FIELDS)
        }
        figures = {column: _figure(column, text) for column, text in cells.items() if text}
        rows.append(PublishedRow(place, figures))
    return Published(source.removeprefix("# "), rows)


def _figure(column: str, text: str) -> float:
    """Every column but the average certified radius is printed in per cent."""
    return float(text) if column == "ACR" else round(float(text) / 100, 6)


def published_figures(table: str, place: dict[str, Value]) -> dict[str, float]:
    """The figures of the published row that has these settings, if there is one."""

    def same(printed: str, own: Value | None) -> bool:
        return float(printed) == own if type(own) in (int, float) else printed.lower() == str(own).lower()

    if not table:
        return {}
    for row in published_table(table).rows:
        if all(same(printed, place.get(key)) for key, printed in row.place.items()):
            return row.figures
    return {}

"""Measurements as tables with a row for each image, for `--per-image` and its download."""

from collections.abc import Sequence

from geoviz.data.dataset import Dataset
from geoviz.measures.attack_curve import NORMS
from geoviz.measures.measurement import Measurement
from geoviz.reports.per_image import ImageRow
from geoviz.views.table import Cell, Table

_ABSTAINS = "(abstains)"


def csv_file(table: Table) -> bytes:
    """A file's name that is not UTF-8 keeps its own bytes."""
    return table.csv().encode(errors="surrogateescape")


def _table(columns: list[str], rows: list[list[Cell]], data: Dataset) -> Table:
    """Without labels nothing is known to be correct: the reference is the model's clean answer."""
    table = Table(columns, rows)
    if data.labelled:
        return table
    if "confidence" in columns:  # The answer is that reference.
        table = table.without("label", "correct")
    heads = [head.replace("correct", "agrees").replace("label", "clean_answer") for head in table.columns]
    return Table(heads, table.rows)


def report_table(images: Sequence[ImageRow], data: Dataset) -> Table:
    """A cell is empty where that was not measured on the image."""
    names = [*data.class_names, "NaN"]
    smoothed_names = [*data.class_names, _ABSTAINS]
    rows: list[list[Cell]] = []
    for image in images:
        row: list[Cell] = [image.name, names[image.label], names[image.answer], int(image.is_right), image.confidence]
        row += [image.smallest_attack.get(norm) for norm in NORMS]
        row += _first_damage(image)
        if image.smoothed_answer is None:
            row += [None, None, None]
        else:
            row += [smoothed_names[image.smoothed_answer], int(image.smoothed_answer == image.label), image.radius]
        rows.append(row)
    columns = ["image", "label", "answer", "correct", "confidence", *(f"smallest_attack_{norm}" for norm in NORMS)]
    columns += ["first_damage", "first_damage_severity", "smoothed_answer", "smoothed_correct", "certified_radius"]
    return _table(columns, rows, data)


def _first_damage(image: ImageRow) -> list[Cell]:
    if image.broken_by is None:
        return [None, None]
    if not image.is_right:
        return ["(wrong undamaged)", 0]
    return [*image.first_damage] if image.first_damage else ["(none)", None]


def coverage_text(images: Sequence[ImageRow]) -> str:
    """A sentence, unless everything was measured on every image."""
    attacked = sum(bool(image.smallest_attack) for image in images)
    certified = sum(image.radius is not None for image in images)
    if certified == len(images):
        return ""
    return (
        f"Of the {len(images):,} images, {attacked:,} were damaged and attacked, and {certified:,} certified. For the "
        "rest, measure every image (--every-image, or Every image in the expert settings)."
    )


def attack_rows_table(attacked: Measurement, clean: Measurement, data: Dataset) -> Table:
    names = [*data.class_names, "NaN"]
    labels, answers, new_answers = (_classes(attacked, column) for column in ("label", "answer", "attacked"))
    rows: list[list[Cell]] = [
        [name, names[label], names[answer], int(answer == label), confidence, names[new], int(new == label)]
        for name, label, answer, confidence, new in zip(
            attacked.examples, labels, answers, clean.columns["confidence"], new_answers, strict=True
        )
    ]
    columns = ["image", "label", "answer", "correct", "confidence", "attacked_answer", "attacked_correct"]
    return _table(columns, rows, data)


def smoothed_rows_table(smoothed: Measurement, data: Dataset) -> Table:
    """Of a prediction or a certificate."""
    names = [*data.class_names, _ABSTAINS]
    labels, answers = (_classes(smoothed, column) for column in ("label", "answer"))
    rows: list[list[Cell]] = [
        [name, names[label], names[answer], int(answer == label)]
        for name, label, answer in zip(smoothed.examples, labels, answers, strict=True)
    ]
    columns = ["image", "label", "answer", "correct"]
    if "radius" in smoothed.columns:
        columns.append("certified_radius")
        rows = [[*row, radius] for row, radius in zip(rows, smoothed.columns["radius"], strict=True)]
    return _table(columns, rows, data)


def _classes(measurement: Measurement, column: str) -> list[int]:
    classes: list[int] = measurement.column(column).astype(int).tolist()
    return classes

"""The weakest of the user's images, as captioned pictures."""

import math
from collections.abc import Sequence

import torch

from geoviz.data.dataset import Dataset
from geoviz.data.previews import preview_uri
from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.settings import Norm
from geoviz.evaluation.everyday_damage import corrupted
from geoviz.reports.per_image import ImageRow
from geoviz.reports.report import Report
from geoviz.reports.weakest import Order, weakest_first
from geoviz.smoothing.settings import round_down
from geoviz.views.model_facts import answer_names
from geoviz.views.picture_rows import Tile, example_title, picture_grid
from geoviz.views.report_pictures import is_small
from geoviz.views.section import Section
from geoviz.views.verdict import NORM_NAMES, eps_text

_IN_A_FILE = 14


def failure_tiles(
    images: Sequence[ImageRow], data: Dataset, report: Report, order: Order = "confidence", damage: str | None = None
) -> list[Tile]:
    """With `damage`, each is shown under that kind, at the severity that first breaks it."""
    if not images:
        return []
    names = answer_names(data.class_names)
    pixels = data.test.inputs(torch.tensor([image.position for image in images]))
    tiles = []
    for image, picture in zip(images, pixels, strict=True):
        lines = [_answer_text(image, names)]
        if damage and image.broken_by:
            severity = image.broken_by[damage]
            picture = corrupted(picture[None], damage, severity, seeded_generator("cpu", image.position))[0]
            lines = [names[image.label], f"breaks at severity {severity}"]
        elif not image.is_right:
            lines.append(f"not {names[image.label]}")
        elif order != "confidence":
            lines.append(_weakness_text(image, report, order))
        tiles.append(Tile(preview_uri(picture), lines, flagged=not image.is_right, title=example_title(image.name)))
    return tiles


def _answer_text(image: ImageRow, names: list[str]) -> str:
    return names[image.answer] if image.confidence is None else f"{names[image.answer]} ({image.confidence:.0%})"


def _weakness_text(image: ImageRow, report: Report, order: Order) -> str:
    if order == "attack":
        return _attack_text(image, report, "linf")
    if order == "damage":
        return "{} {}".format(*image.first_damage) if image.first_damage else "no damage breaks it"
    is_certified = image.smoothed_answer == image.label
    return f"radius {round_down(image.radius or 0):g}" if is_certified else "not certified"


def _attack_text(image: ImageRow, report: Report, norm: Norm) -> str:
    curve = report.attack(norm)
    assert curve
    size = image.smallest_attack[norm]
    return f"{NORM_NAMES[norm]} {eps_text(curve, size) if math.isfinite(size) else 'none found'}"


def image_findings(image: ImageRow, report: Report) -> str:
    """All that the report found about one image."""
    names = answer_names(report.card.class_names)
    sentences = [f"In the report, its answer is {_answer_text(image, names)}."]
    if image.is_right and image.smallest_attack:
        sizes = "; ".join(_attack_text(image, report, norm) for norm in image.smallest_attack)
        sentences.append(f"Smallest attacks: {sizes}.")
    if image.first_damage:
        sentences.append("The first damage to break it is {}, at severity {}.".format(*image.first_damage))
    elif image.is_right and image.broken_by is not None:
        sentences.append("No damage broke it.")
    if image.smoothed_answer is not None:
        certified = f"certified as {names[image.smoothed_answer]} to radius {round_down(image.radius or 0):g}"
        sentences.append(f"Smoothed, it is {'left undecided' if image.smoothed_answer < 0 else certified}.")
    return " ".join(sentences)


def failure_sections(images: Sequence[ImageRow], data: Dataset, report: Report) -> list[Section]:
    """For the HTML file, which has no filters."""
    if data.spec.kind != "image":
        return []
    crisp = is_small(data.spec)
    tiles = failure_tiles(weakest_first(images)[:_IN_A_FILE], data, report)
    text = "Wrong answers, from the surest, and then the least sure of the right ones."
    if not report.labelled:
        text = "The answers of which it is least sure."
    pictures = picture_grid(tiles, width=110 if crisp else 180, crisp=crisp)
    return [Section("weakest", "Its weakest images", text, html=pictures, wide=True)]

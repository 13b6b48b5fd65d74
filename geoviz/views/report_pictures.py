"""The user's own images in a report: as the model sees them, damaged, and attacked."""

from geoviz.data.dataset import InputSpec
from geoviz.data.previews import LARGEST_CRISP_SIDE
from geoviz.measures.attack_curve import AttackCurve
from geoviz.reports.report import Report
from geoviz.views.model_facts import answer_names
from geoviz.views.picture_rows import Tile, picture_grid, picture_row
from geoviz.views.verdict import eps_text


def is_small(spec: InputSpec) -> bool:
    return max(spec.shape[1:]) <= LARGEST_CRISP_SIDE


def seen_html(report: Report) -> str:
    names = answer_names(report.card.class_names)
    tiles = []
    for each in report.seen:
        if each.label is None or each.label == each.answer:
            tiles.append(Tile(each.picture, [names[each.answer]]))
        else:
            tiles.append(Tile(each.picture, [names[each.answer], f"not {names[each.label]}"], flagged=True))
    return _grid(tiles, report)


def damage_html(report: Report) -> str:
    """The kind that hurts most comes first."""
    assert report.corruptions
    names = answer_names(report.card.class_names)
    survival = report.corruptions.survival.by_kind if report.corruptions.survival else {}
    tiles = []
    for each in sorted(report.corruptions.pictures, key=lambda each: survival.get(each.kind, 0)):
        title = f"{each.kind} {survival[each.kind]:.0%}" if survival else each.kind
        if each.answer == each.label:
            tiles.append(Tile(each.picture, [f"still {names[each.answer]}"], title=title))
        else:
            tiles.append(Tile(each.picture, [f"{names[each.label]} → {names[each.answer]}"], flagged=True, title=title))
    return _grid(tiles, report)


def attack_html(report: Report, curve: AttackCurve) -> str:
    """Images over their smallest attacks."""
    if not curve.examples:
        return ""
    names = answer_names(report.card.class_names)
    crisp = is_small(report.card.spec)
    shown = curve.examples if crisp else curve.examples[:4]
    originals = [Tile(each.original, [names[each.label]]) for each in shown]
    attacks = [
        Tile(each.adversarial, [names[each.predicted], eps_text(curve, each.distance)], flagged=True) for each in shown
    ]
    width = 96 if crisp else 160
    return "".join(picture_row(tiles, wrap=False, width=width, crisp=crisp) for tiles in (originals, attacks))


def _grid(tiles: list[Tile], report: Report) -> str:
    if not tiles:
        return ""
    crisp = is_small(report.card.spec)
    return picture_grid(tiles, width=110 if crisp else 180, crisp=crisp)

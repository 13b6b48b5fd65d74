"""A comparison's figures as tables."""

from collections.abc import Sequence

from geoviz.reports.comparison import ComparedMetric, Comparison, Difference, DifferingImages
from geoviz.views.comparison_words import gap_with_interval, metric_title, model_names, value_text
from geoviz.views.table import Cell, Table


def differences_table(comparison: Comparison, metrics: Sequence[ComparedMetric]) -> Table:
    """With more than two models, a row for each later one."""
    baseline, *others = model_names(comparison)
    rows: list[list[Cell]] = []
    numbers: list[list[Cell]] = []
    for metric in metrics:
        first = value_text(metric, metric.estimates[0].value)
        for name, own, gap in zip(others, metric.estimates[1:], metric.differences, strict=True):
            heads = [metric_title(metric)] if len(others) == 1 else [metric_title(metric), name]
            figures = [first, value_text(metric, own.value), gap_with_interval(metric, gap)]
            rows.append([*heads, *figures, _verdict(gap), metric.images])
            numbers.append([*heads, metric.estimates[0].value, own.value, gap.value, _verdict(gap), metric.images])
    models = [baseline, others[0]] if len(others) == 1 else ["Model", baseline, "That model"]
    return Table(["Figure", *models, "Difference (95%)", "Verdict", "Images"], rows, csv_rows=numbers)


def _verdict(gap: Difference) -> str:
    side = "better" if gap.value > 0 else "worse"
    if gap.is_clear:
        return side
    low, high = gap.interval or (0, 0)
    return "can't tell" if low <= 0 <= high else f"maybe {side}"


def numbers_table(comparison: Comparison) -> Table:
    """Every figure in full, with a row for each model."""
    rows: list[list[Cell]] = []
    for metric in comparison.metrics:
        key = f"{metric.name}@{metric.pick}" if metric.pick else metric.name
        gaps = [None, *metric.differences]
        for name, own, gap in zip(model_names(comparison), metric.estimates, gaps, strict=True):
            paired: list[Cell] = [None] * 7
            if gap:
                low, high = gap.interval or (None, None)
                paired = [gap.value, low, high, gap.better_on, gap.worse_on, gap.p_value, int(gap.is_clear)]
            rows.append([key, name, metric.images, own.value, *(own.interval or (None, None)), *paired])
    columns = ["figure", "model", "images", "value", "lower", "upper", "difference", "difference_lower"]
    return Table([*columns, "difference_upper", "better_on", "worse_on", "p_value", "is_clear"], rows)


def differing_table(comparison: Comparison, differing: DifferingImages) -> Table:
    rows: list[list[Cell]] = []
    for image in differing.images:
        outcomes = [int(each) if isinstance(each, bool) else each for each in image.outcomes]
        rows.append([image.name, *([image.label] if comparison.labelled else []), *outcomes])
    return Table(["Image", *(["Class"] if comparison.labelled else []), *model_names(comparison)], rows)

"""Results as tables, for the pages and the CLI alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from geoviz.figures.table import Cell, Table

if TYPE_CHECKING:
    from geoviz.evaluation.attacks.evaluation import AttackResult
    from geoviz.evaluation.geodesic import PerformanceGeodesic
    from geoviz.smoothing.certificate import Certificate
    from geoviz.training.records import History


def _percent(*columns: str) -> dict[str, str]:
    return dict.fromkeys(columns, ".1%")


def paper_table(certificates: dict[str, Certificate]) -> Table:
    """A row a model and a column a radius. A radius that a model's n can't reach is left empty."""
    from geoviz.smoothing.settings import round_down

    radii = sorted({radius for each in certificates.values() for radius in each.settings.table_radii()})
    heads = [f"r = {radius:g}" for radius in radii]
    rows: list[list[Cell]] = []
    for name, each in certificates.items():
        settings, average = each.settings, each.average_radius
        known = [r <= settings.largest_radius and (not settings.radii or r in settings.radii) for r in radii]
        cells = [each.accuracy_at(r) if shown else None for r, shown in zip(radii, known, strict=True)]
        closing = [each.abstention_rate, average and round_down(average), round_down(settings.largest_radius)]
        rows.append([name, settings.sigma, *cells, *closing, settings.n, len(each.labels)])
    columns = ["Model", "σ", *heads, "Abstains", "Average radius", "n proves at most", "n", "Images"]
    return Table(columns, rows, _percent(*heads, "Abstains"))


def radius_table(certificates: dict[str, Certificate]) -> Table:
    """A row a radius: what is proved, with its sampling interval, and what becomes of the other images."""
    from geoviz.evaluation.accuracy import wilson_interval

    rows: list[list[Cell]] = []
    for name, each in certificates.items():
        for radius in each.settings.table_radii():
            proved, still_open = each.accuracy_at(radius), each.open_at(radius)
            rest = max(0.0, round(1 - proved - still_open, 12))
            rows.append([name, radius, proved, *wilson_interval(proved, len(each.labels)), still_open, rest])
    columns = ["Model", "Radius", "Certified", "95% from", "95% to", "Still open", "Not certifiable"]
    return Table(columns, rows, _percent(*columns[2:]))


def geodesic_summary(curves: dict[str, PerformanceGeodesic]) -> Table:
    rows: list[list[Cell]] = [
        [name, c.worst_t, float(c.loss.max()), float(c.excess.max()), c.total_variation, float(c.accuracy.mean())]
        for name, c in curves.items()
    ]
    columns = ["Model", "Worst t", "Peak loss", "Peak above floor", "Total variation", "Mean accuracy"]
    return Table(columns, rows, dict.fromkeys(columns[1:5], ".2f") | _percent("Mean accuracy"))


def geodesic_points(curves: dict[str, PerformanceGeodesic]) -> Table:
    rows: list[list[Cell]] = []
    for name, c in curves.items():
        series = (c.t, c.loss, c.loss_se, c.excess, c.accuracy)
        rows += [[name, *point] for point in zip(*(values.tolist() for values in series), strict=True)]
    columns = ["Model", "t", "Loss", "Standard error", "Above floor", "Accuracy"]
    return Table(columns, rows, dict.fromkeys(columns[2:5], ".3f") | _percent("Accuracy"))


def attack_table(result: AttackResult) -> Table:
    s = result.summary()
    columns = ["Attack", "Norm", "ε", "Images", "Clean", "Robust", "95% from", "95% to"]
    row = [s[key] for key in ("attack", "norm", "eps", "images", "clean_accuracy", "robust_accuracy")]
    return Table(columns, [[*row, *s["robust_interval"]]], _percent(*columns[4:]))


def epoch_table(history: History) -> Table:
    accuracy = f"{history.watched.capitalize()} accuracy"
    rows: list[list[Cell]] = [
        [e.number, e.loss, e.accuracy, max(e.geodesic, default=None), e.seconds] for e in history.epochs
    ]
    formats = {"Loss": ".3f", "Geodesic peak": ".2f", "Seconds": ".1f"} | _percent(accuracy)
    return Table(["Epoch", "Loss", accuracy, "Geodesic peak", "Seconds"], rows, formats)

"""Results as tables, for the pages and the CLI alike."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoviz.views.table import Cell, Table
from geoviz.views.wording import wording

if TYPE_CHECKING:
    from geoviz.evaluation.geodesic import PerformanceGeodesic
    from geoviz.library.runs import Run
    from geoviz.smoothing.certificate import Certificate
    from geoviz.training.records import History


def _percent(*columns: str) -> dict[str, str]:
    return dict.fromkeys(columns, ".1%")


def _marked(name: str, certificate: Certificate) -> str:
    return name if certificate.finished else f"{name} (stopped short of n = {certificate.settings.n:,})"


def _draws(certificate: Certificate) -> int:
    """n or, before it is finished, the most that any image has had."""
    return certificate.settings.n if certificate.finished else int(certificate.tally.draws.max())


def paper_table(certificates: dict[str, Certificate]) -> Table:
    """A row a model and a column a radius. A radius that a model's n can't reach is left empty."""
    from geoviz.smoothing.settings import round_down

    radii = sorted({radius for each in certificates.values() for radius in each.settings.table_radii()})
    heads = [f"r = {radius:g}" for radius in radii]
    rows: list[list[Cell]] = []
    for name, each in certificates.items():
        settings = each.settings
        average = each.average_radius
        known = [r <= settings.largest_radius and (not settings.radii or r in settings.radii) for r in radii]
        cells = [each.accuracy_at(r) if shown else None for r, shown in zip(radii, known, strict=True)]
        abstains = each.abstention_rate if each.finished else None
        closing = [abstains, average and round_down(average), round_down(settings.largest_radius)]
        rows.append([_marked(name, each), settings.sigma, *cells, *closing, _draws(each), len(each.labels)])
    columns = ["Model", "σ", *heads, "Abstains", "Average radius", "n proves at most", "n", "Images"]
    return Table(columns, rows, _percent(*heads, "Abstains"))


def radius_table(certificates: dict[str, Certificate], labelled: bool = True) -> Table:
    """A row a radius: what is proved, with its sampling interval, and what becomes of the other images."""
    from geoviz.evaluation.accuracy import wilson_interval

    rows: list[list[Cell]] = []
    for name, each in certificates.items():
        for radius in each.settings.table_radii():
            proved = each.accuracy_at(radius)
            still_open = each.open_at(radius)
            rest = max(0.0, round(1 - proved - still_open, 12))
            interval = wilson_interval(proved, len(each.labels))
            rows.append([_marked(name, each), radius, proved, *interval, still_open, rest, _draws(each)])
    certified = "Certified" if labelled else wording(labelled).certified_accuracy
    columns = ["Model", "Radius", certified, "95% from", "95% to", "Still open", "Not certifiable", "Draws"]
    return Table(columns, rows, _percent(*columns[2:-1]))


def geodesic_summary(curves: dict[str, PerformanceGeodesic], labelled: bool = True) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            curve.worst_t,
            float(curve.loss.max()),
            float(curve.excess.max()),
            curve.total_variation,
            float(curve.accuracy.mean()),
        ]
        for name, curve in curves.items()
    ]
    mean = "Mean accuracy" if labelled else wording(labelled).accuracy
    columns = ["Model", "Worst t", "Peak loss", "Peak above floor", "Total variation", mean]
    return Table(columns, rows, dict.fromkeys(columns[1:5], ".2f") | _percent(mean))


def geodesic_points(curves: dict[str, PerformanceGeodesic], labelled: bool = True) -> Table:
    rows: list[list[Cell]] = []
    for name, curve in curves.items():
        series = (curve.t, curve.loss, curve.loss_se, curve.excess, curve.accuracy)
        rows += [[name, *point] for point in zip(*(values.tolist() for values in series), strict=True)]
    columns = ["Model", "t", "Loss", "Standard error", "Above floor", wording(labelled).accuracy]
    return Table(columns, rows, dict.fromkeys(columns[2:5], ".3f") | _percent(columns[-1]))


def attack_table(summary: dict[str, Any]) -> Table:
    if agreement := summary.get("agreement"):
        columns = ["Attack", "Norm", "ε", "Images", wording(labelled=False).accuracy, "95% from", "95% to"]
        row = [summary[key] for key in ("attack", "norm", "eps", "images")]
        return Table(columns, [[*row, agreement["robust"], *agreement["robust_interval"]]], _percent(*columns[4:]))
    columns = ["Attack", "Norm", "ε", "Images", "Clean", "Robust", "95% from", "95% to"]
    row = [summary[key] for key in ("attack", "norm", "eps", "images", "clean_accuracy", "robust_accuracy")]
    return Table(columns, [[*row, *summary["robust_interval"]]], _percent(*columns[4:]))


def epoch_table(history: History) -> Table:
    accuracy = f"{history.watched.capitalize()} accuracy"
    rows: list[list[Cell]] = [
        [epoch.number, epoch.loss, epoch.accuracy, max(epoch.geodesic, default=None), epoch.seconds]
        for epoch in history.epochs
    ]
    formats = {"Loss": ".3f", "Geodesic peak": ".2f", "Seconds": ".1f"} | _percent(accuracy)
    return Table(["Epoch", "Loss", accuracy, "Geodesic peak", "Seconds"], rows, formats)


def runs_table(runs: list[Run], unreadable: Iterable[str] = ()) -> Table:
    rows: list[list[Cell]] = [[name, "damaged", None, None, None, None, None, None] for name in unreadable]
    for run in runs:
        config = run.config
        network = f"{config.arch} + wdc" if config.head == "wdc" else config.arch
        network = f"from {Path(config.init).name}" if config.init else network
        epochs = len(run.history.epochs)
        rows.append(
            [run.id, run.status.state, run.clean_accuracy, config.data, network, config.method, config.seed, epochs]
        )
    columns = ["Run", "State", "Accuracy", "Data", "Network", "Method", "Seed", "Epochs"]
    return Table(columns, rows, {"Accuracy": ".1%", "Seed": "d"})

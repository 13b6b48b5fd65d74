"""The Gaussian model's results as tables."""

from geoviz.theory.benefit import Benefit
from geoviz.theory.curves import TheoryCurves
from geoviz.theory.regularization import RegularizerPath
from geoviz.theory.transport import GaussianTransport
from geoviz.theory.worst_case import WorstCase
from geoviz.views.table import Cell, Table


def _of_columns(columns: dict[str, list[float]]) -> Table:
    return Table(list(columns), [[*row] for row in zip(*columns.values(), strict=True)])


def errors_table(result: TheoryCurves) -> Table:
    rows: list[list[Cell]] = []
    for curve in result.curves:
        closed = dict(zip(result.x, curve.closed_form, strict=True))
        for x, *simulated in zip(result.simulated_x, curve.simulated, curve.standard_error, strict=True):
            rows.append([curve.kind, "yes" if curve.augmented else "no", x, closed[x], *simulated])
    return Table(["Error", "Augmented", result.settings.against, "Closed form", "Monte Carlo", "Standard error"], rows)


def transport_table(result: GaussianTransport) -> Table:
    path = zip(result.t, result.means, result.covariances, strict=True)
    rows: list[list[Cell]] = [[t, t * result.w2, *mean, *cov[0], cov[1][1]] for t, mean, cov in path]
    return Table(["t", "W2 from the start", "Mean x", "Mean y", "Variance x", "Covariance", "Variance y"], rows)


def benefit_table(result: Benefit) -> Table:
    limits = dict(zip(result.ratios, result.break_even_t, strict=True))
    rows: list[list[Cell]] = [
        [source, s.ratio, s.t, limits[s.ratio] if source == "independent" else None, s.change, s.standard_error]
        for source, each in result.maps.items()
        for s in each.simulated
    ]
    return Table(["Samples", "Ratio", "t", "Break-even t", "Simulated change of the error", "Standard error"], rows)


def worst_case_table(result: WorstCase) -> Table:
    exact = {
        "Worst error": result.errors,
        "On the geodesic": result.shift_only_errors,
        "As printed": result.printed_errors,
    }
    simulated = {"Monte Carlo": result.simulated, "Standard error": result.standard_error}
    return _of_columns({"ε": result.simulated_eps} | {name: values[::6] for name, values in exact.items()} | simulated)


def regularizer_table(result: RegularizerPath) -> Table:
    return _of_columns(
        {"λ₁": result.lambda1[::4], "Length of θ": result.norms[::4], "As printed": result.printed_norms[::4]}
    )

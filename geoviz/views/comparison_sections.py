"""A comparison as a list of sections, which the page and the HTML file both show."""

from collections.abc import Iterator, Sequence

import plotly.graph_objects as go

from geoviz.measures.attack_curve import AttackCurve
from geoviz.measures.metric_names import is_share, labelled_name
from geoviz.palette import BLUE, GREEN, GREY, MORE_COLOURS, ORANGE, PINK, SKY, VERMILION
from geoviz.reports.comparison import ComparedCurves, ComparedMetric, Comparison, DifferingImages
from geoviz.reports.differing_images import ANSWER
from geoviz.reports.report import CertifiedCurve
from geoviz.smoothing.settings import round_down
from geoviz.views.comparison_tables import differences_table, differing_table
from geoviz.views.comparison_words import metric_title, model_names, model_tags, protocol_text, size_of
from geoviz.views.model_facts import facts_table, short_name
from geoviz.views.picture_rows import Tile, example_title, picture_grid
from geoviz.views.report_pictures import is_small
from geoviz.views.robustness import accuracy_axis, named_axis, with_band
from geoviz.views.section import Section
from geoviz.views.style import Spec, axis, figure, line, marker_line
from geoviz.views.table import Cell, Table
from geoviz.views.verdict import NORM_NAMES, eps_text
from geoviz.views.wording import wording

_COLOURS = (VERMILION, BLUE, GREEN, PINK, ORANGE, SKY, *MORE_COLOURS)


def comparison_sections(comparison: Comparison, colours: Sequence[str | None] | None = None) -> list[Section]:
    """`colours` are the models' own, where they have one."""
    palette = dict(zip(model_names(comparison), _distinct(colours or [None] * len(comparison.models)), strict=True))
    return list(_sections(comparison, palette))


def _distinct(wanted: Sequence[str | None]) -> list[str]:
    chosen: list[str] = []
    for colour in wanted:
        if colour is None or colour in chosen:
            colour = next(each for each in _COLOURS if each not in (*wanted, *chosen))
        chosen.append(colour)
    return chosen


def _sections(comparison: Comparison, colours: dict[str, str]) -> Iterator[Section]:
    baseline = next(iter(colours))
    if metrics := [metric for metric in comparison.metrics if not metric.is_detail]:
        yield Section(
            "differences",
            "Paired differences",
            f"Each figure less that of {baseline} on the same images, with its 95% interval; shares differ in points. "
            f"{protocol_text(comparison)} “Maybe” leaves out 0, but could be chance among so many figures.",
            _differences_figure(metrics, colours),
            table=differences_table(comparison, metrics),
            wide=True,
            table_folded=False,
        )
    for number, curves in enumerate(comparison.curves):
        yield _curves_section(f"curves-{number}", comparison, curves, colours)
    if kinds := [metric for metric in comparison.metrics if metric.is_detail]:
        text = f"Each kind at severities 1 to 3, less {baseline}."
        table = differences_table(comparison, kinds)
        yield Section("kinds", "Damage, kind by kind", text, _differences_figure(kinds, colours), table=table)
    for number, differing in enumerate(comparison.differing):
        yield _differing_section(f"differing-{number}", comparison, differing)
    if any(model.card.sources or model.card.transform for model in comparison.models):
        yield _facts_section(comparison)


def _differences_figure(metrics: Sequence[ComparedMetric], colours: dict[str, str]) -> go.Figure | None:
    """Of the shares, which have one scale. A filled mark is a clear difference."""
    shares = [metric for metric in metrics if is_share(metric.name)]
    if not shares:
        return None
    _, *others = colours
    traces = []
    for place, name in enumerate(others):
        gaps = [metric.differences[place] for metric in shares]
        ends = [gap.interval or (gap.value, gap.value) for gap in gaps]
        bars = {
            "array": [100 * (high - gap.value) for gap, (_, high) in zip(gaps, ends, strict=True)],
            "arrayminus": [100 * (gap.value - low) for gap, (low, _) in zip(gaps, ends, strict=True)],
            "width": 0,
        }
        offset = 0.7 * ((place + 0.5) / len(others) - 0.5)
        marks = {"size": 9, "symbol": ["circle" if gap.is_clear else "circle-open" for gap in gaps]}
        rows = [row + offset for row in range(len(shares))]
        points = [100 * gap.value for gap in gaps]
        style = {"mode": "markers", "marker": marks, "error_x": bars, "hovertemplate": "%{x:+.1f} points"}
        traces.append(line(points, rows, name, colours[name]) | style)
    no_difference = marker_line(0, "")
    return figure(
        traces,
        height=130 + len(shares) * (14 + 10 * len(others)),
        showlegend=True,
        xaxis=axis("← worse · points · better →", rangemode="tozero"),
        yaxis=named_axis("", [metric_title(each).removeprefix("Damage: ") for each in shares], downwards=True),
        shapes=[no_difference],
    )


def _curves_section(key: str, comparison: Comparison, curves: ComparedCurves, colours: dict[str, str]) -> Section:
    words = wording(comparison.labelled)
    if curves.attacks:
        return _attack_section(key, curves.attacks, colours, words.accuracy)
    if curves.certificates:
        return _certificates_section(key, curves.certificates, colours, words.certified_accuracy)
    severities = list(range(len(curves.severities[0])))
    series = {name: (severities, means) for name, means in zip(colours, curves.severities, strict=True)}
    traces = [line(*points, name, colours[name], mode="lines+markers") for name, points in series.items()]
    chart = _overlay(traces, axis("Severity", dtick=1), words.accuracy)
    text = "The mean over every kind of damage. Severity 0 is the undamaged image."
    return Section(key, "Under everyday damage", text, chart, table=_points_table("Severity", series))


def _attack_section(key: str, curves: list[AttackCurve], colours: dict[str, str], title: str) -> Section:
    first = curves[0]
    size = eps_text(first, first.reference_eps)
    scale = 255 if size.endswith("/255") else 1
    traces = []
    for name, curve in zip(colours, curves, strict=True):
        sizes = [scale * eps for eps in curve.eps]
        traces += with_band(sizes, curve.accuracy["auto"], curve.images, name, colours[name], mode="lines+markers")
    xaxis = axis("ε, in 255ths of the pixel range" if scale == 255 else "ε, in pixel units")
    shapes = [marker_line(scale * first.reference_eps, size)]
    reach = max(curve.eps[-2] for curve in curves)
    if first.reference_eps > 2 * reach:  # It would squeeze every curve against the left edge.
        xaxis["range"] = [0, 1.05 * scale * reach]
        shapes = []
    series = {name: (curve.eps, curve.accuracy["auto"]) for name, curve in zip(colours, curves, strict=True)}
    text = f"The worst case of every attack tried, on the same {first.images} images, with 95% bands."
    chart = _overlay(traces, xaxis, title, shapes)
    return Section(key, f"Under {NORM_NAMES[first.norm]} attack", text, chart, table=_points_table("ε", series))


def _certificates_section(key: str, curves: list[CertifiedCurve], colours: dict[str, str], title: str) -> Section:
    first = curves[0]
    series = {name: (curve.radii, curve.certified_accuracy) for name, curve in zip(colours, curves, strict=True)}
    traces = []
    for name, (radii, accuracies) in series.items():
        traces += with_band(radii, accuracies, first.images, name, colours[name])
    reach = first.largest_radius
    xaxis = axis("ℓ2 radius, in pixel units", range=[0, 1.04 * reach])
    chart = _overlay(traces, xaxis, title, [marker_line(reach, f"n proves at most {round_down(reach):g}", GREY)])
    text = f"Of the smoothed models: σ = {first.sigma:g}, n = {first.n:,}, α = {first.alpha:g}, {first.images} images."
    return Section(key, "Certificates", text, chart, table=_points_table("Radius", series))


def _overlay(traces: list[Spec], xaxis: Spec, title: str, shapes: Sequence[Spec] = ()) -> go.Figure:
    return figure(traces, height=310, hovermode="x", xaxis=xaxis, yaxis=accuracy_axis(title), shapes=list(shapes))


def _points_table(x_title: str, series: dict[str, tuple[Sequence[float], Sequence[float]]] | Spec) -> Table:
    rows: list[list[Cell]] = []
    for name, (places, shares) in series.items():
        rows += [[name, x, share] for x, share in zip(places, shares, strict=True)]
    return Table(["Model", x_title, "Share"], rows, {"Share": ".1%"})


def _differing_section(key: str, comparison: Comparison, differing: DifferingImages) -> Section:
    names = model_names(comparison)
    tags = model_tags(comparison)
    subject, meaning = _meaning(differing, comparison.labelled)
    text = f"They differ on {differing.differing:,} of {differing.measured:,} images."
    if not differing.images:
        return Section(key, f"Where they differ: {subject}", text, wide=True)
    text += f" {meaning}"
    if tags != names:
        text += " " + ", ".join(f"{tag} is {name}" for tag, name in zip(tags, names, strict=True)) + "."
    if len(differing.images) < differing.differing:
        text += f" The table has the first {len(differing.images):,}."
    tiles = []
    for image in differing.images:
        if image.picture:
            lines = [f"{tag}: {_outcome(differing, each)}" for tag, each in zip(tags, image.outcomes, strict=True)]
            label = [f"class {short_name(image.label)}"] if image.label else []
            tiles.append(Tile(image.picture, [*label, *lines], title=example_title(image.name)))
    crisp = is_small(comparison.models[0].card.spec)
    pictures = picture_grid(tiles, width=110 if crisp else 180, crisp=crisp) if tiles else ""
    table = differing_table(comparison, differing)
    return Section(key, f"Where they differ: {subject}", text, html=pictures, table=table, wide=True, table_folded=True)


def _meaning(differing: DifferingImages, labelled: bool) -> tuple[str, str]:
    """What they differ in, and what stands under each picture."""
    is_right = wording(labelled).is_right
    match labelled_name(differing.name):
        case "damage_accuracy":
            return "everyday damage", f"The shares say how often each {is_right} when the image is damaged."
        case "smallest_attack":
            size = size_of(differing, differing.eps or 0)
            return f"{NORM_NAMES[differing.pick]} attack", f"The sizes are of the smallest attack found, up to {size}."
        case "robust_accuracy":
            return metric_title(differing), f"The captions say whether each {is_right} under the attack."
        case "certified_accuracy":
            return "certificates", f"The captions say whether each is certified at radius {differing.pick}."
        case "average_radius":
            return "certificates", "The numbers are certified radii, with 0 for a wrong answer or an abstention."
    assert differing.name == ANSWER
    return "clean images", "The captions are their answers."


def _outcome(differing: DifferingImages, outcome: str | bool | float) -> str:
    if isinstance(outcome, str):
        return short_name(outcome)
    if isinstance(outcome, bool):
        return "yes" if outcome else "no"
    return f"{outcome:.0%}" if is_share(differing.name) else size_of(differing, outcome)


def _facts_section(comparison: Comparison) -> Section:
    rows: list[list[Cell]] = []
    for name, model in zip(model_names(comparison), comparison.models, strict=True):
        for fact, value, *source in facts_table(model.card).rows:
            rows.append([name, fact, value, source[0] if source else None])
    table = Table(["Model", "Fact", "Value", "Source"], rows)
    return Section("facts", "The models", "Each is tested with its own preprocessing.", table=table, wide=True)

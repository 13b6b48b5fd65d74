from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import heading, named_subject, names_in_json
from geoviz.cli.output import report, show_progress
from geoviz.errors import UserError
from geoviz.measures.geodesic import GeodesicLoss, GeodesicSettings
from geoviz.measures.measure import measured
from geoviz.store import Store
from geoviz.transport.fitting import is_ready
from geoviz.views.result_tables import geodesic_points, geodesic_summary

_EMBEDDING_HELP = "Where images are paired and moved; by default vae if one is stored for the data, else pixels."


@click.command()
@options.model
@click.option("--classes", nargs=2, metavar="A B", help="The two ends, by name or number; by default the first two.")
@options.data
@options.options_for(GeodesicSettings.model_fields, embedding=_EMBEDDING_HELP)
@options.device
@options.as_json
def command(
    model: str,
    classes: tuple[str, str] | None,
    data: str | None,
    declared: options.Declared,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    store = Store.default()
    settings = GeodesicSettings(**options.given(flags))
    subject = named_subject(model, data, device, declared)
    names = subject.data.class_names
    ends = classes or [names[label] for label in subject.data.present_classes()[:2]]
    if len(ends) < 2:
        raise UserError(f"A geodesic joins two classes, and {subject.data.title} has test images of one. Add another.")
    if not (flags["embedding"] or is_ready(store, subject.data, settings)):
        settings = settings.model_copy(update={"embedding": "pixels"})
    measure = GeodesicLoss(**settings.model_dump(), classes=ends)
    curve = measure.curve(show_progress(measured(store, subject, measure)))
    near, far = curve.classes
    title = f"{heading(subject, curve.pairs)}, from {names[near]} to {names[far]} in {curve.embedding}"
    line = settings.command(subject.name, subject.data, curve.classes)
    summary = names_in_json(subject) | curve.summary() | {"command": line}
    report(as_json, summary, title, geodesic_points({model: curve}), " ", geodesic_summary({model: curve}))

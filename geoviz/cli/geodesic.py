from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Subject
from geoviz.cli.output import report, show_progress
from geoviz.evaluation.geodesic import measure_path
from geoviz.experiments.geodesics import GeodesicSettings, path_between
from geoviz.figures.tables import geodesic_points, geodesic_summary
from geoviz.models.borrowing import device_of
from geoviz.transport.fitting import is_ready, stored_embedding

_EMBEDDING_HELP = "Where images are paired and moved; by default vae if one is stored for the data, else pixels."


@click.command()
@options.model
@click.option("--classes", nargs=2, metavar="A B", help="The two ends, by name or number; by default the first two.")
@options.data
@options.options_for(GeodesicSettings.model_fields, embedding=_EMBEDDING_HELP)
@options.device
@options.as_json
def command(
    model: str, classes: tuple[str, str] | None, data: str | None, device: str, as_json: bool, **flags: Any
) -> None:
    settings, subject = GeodesicSettings(**options.given(flags)), Subject.named(model, data, device)
    dataset = subject.data.to(device_of(subject.model))
    near, far = map(dataset.class_index, classes) if classes else (0, 1)
    if not (flags["embedding"] or is_ready(subject.store, dataset, settings)):
        settings = settings.model_copy(update={"embedding": "pixels"})
    embedding = show_progress(stored_embedding(subject.store, dataset, settings))
    path = path_between(dataset, (near, far), embedding, settings)
    curve = measure_path(subject.model, path, (near, far), settings.points, settings.labels, settings.seed)
    heading = f"{subject.heading(curve.pairs)}, from {dataset.class_names[near]} to {dataset.class_names[far]}"
    summary = subject.names() | curve.summary() | {"command": settings.command(model, dataset, (near, far))}
    tables = (make({model: curve}) for make in (geodesic_points, geodesic_summary))
    report(as_json, summary, f"{heading} in {embedding.name}", next(tables), " ", next(tables))

from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import heading, named_subject, names_in_json
from geoviz.cli.output import report, show_progress
from geoviz.evaluation.geodesic import fitting_rows
from geoviz.measures.agreement import as_agreement
from geoviz.measures.geodesic import GeodesicLoss, GeodesicSettings, classes_to_offer, with_known_classes
from geoviz.measures.measure import measured
from geoviz.measures.usual_embedding import usual_embedding
from geoviz.store import Store
from geoviz.transport.fitting import EmbeddingSettings
from geoviz.views.model_facts import short_name
from geoviz.views.result_tables import geodesic_points, geodesic_summary

_EMBEDDING_HELP = "Where images are paired and moved; by default a run's own, else a stored vae, else pixels."
_DECODING_HELP = (
    "fade and move end at the real images; plain is the decoder's output alone, as in the paper. By default plain for "
    "a run that trained so, move for photographs and point clouds, else fade."
)
_PAIRS_HELP = "Test images of each class; by default 64, and fewer of large photographs."


@click.command()
@options.model
@click.option("--classes", nargs=2, metavar="A B", help="The two ends, by name or number; by default the first two.")
@options.data
@options.options_for(
    GeodesicSettings.model_fields, embedding=_EMBEDDING_HELP, decoding=_DECODING_HELP, pairs=_PAIRS_HELP
)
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
    asked_of_embedding = settings.model_dump(include=settings.model_fields_set & set(EmbeddingSettings.model_fields))
    subject = named_subject(model, data, device, declared)
    subject = with_known_classes(subject)
    names = subject.data.class_names
    ends = classes or [names[label] for label in classes_to_offer(subject.data)[:2]]
    if flags["pairs"] is None and subject.data.transform:
        pairs = fitting_rows(subject.data.spec, settings.pairs, settings.points)
        settings = settings.model_copy(update={"pairs": pairs})
    space = usual_embedding(store, [subject], **asked_of_embedding)
    settings = settings.model_copy(update=space.model_dump())
    measure = GeodesicLoss(**settings.model_dump(), classes=ends)
    curve = measure.curve(show_progress(measured(store, subject, measure)))
    near, far = (short_name(names[label]) for label in curve.classes)
    title = f"{heading(subject, curve.pairs)}, from {near} to {far} in {curve.embedding} ({settings.decoding})"
    line = settings.command(subject.name, subject.data, curve.classes)
    summary = names_in_json(subject) | curve.summary() | {"decoding": settings.decoding, "command": line}
    labelled = subject.data.labelled
    if not labelled:
        summary = as_agreement(summary, accuracy="along_t", accuracy_se="along_t_se")
    points, peaks = (table({model: curve}, labelled) for table in (geodesic_points, geodesic_summary))
    report(as_json, summary, title, points, " ", peaks)

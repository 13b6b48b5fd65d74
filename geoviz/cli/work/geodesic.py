from geoviz.cli.inputs import Inputs
from geoviz.cli.output import report, show_progress
from geoviz.cli.work.subjects import heading, named_subject, names_in_json
from geoviz.evaluation.geodesic import fitting_rows
from geoviz.measures.agreement import as_agreement
from geoviz.measures.geodesic import GeodesicLoss, classes_to_offer, with_known_classes
from geoviz.measures.measure import measured
from geoviz.measures.settings import GeodesicSettings
from geoviz.measures.usual_embedding import usual_embedding
from geoviz.store import Store
from geoviz.transport.settings import EmbeddingSettings
from geoviz.views.model_facts import short_name
from geoviz.views.result_tables import geodesic_points, geodesic_summary


def run_geodesic(
    inputs: Inputs, settings: GeodesicSettings, classes: tuple[str, str] | None, device: str, as_json: bool
) -> None:
    store = Store.default()
    asked_of_embedding = settings.model_dump(include=settings.model_fields_set & set(EmbeddingSettings.model_fields))
    subject = with_known_classes(named_subject(inputs, device))
    names = subject.data.class_names
    ends = classes or [names[label] for label in classes_to_offer(subject.data)[:2]]
    if "pairs" not in settings.model_fields_set and subject.data.transform:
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
    points, peaks = (table({inputs.model: curve}, labelled) for table in (geodesic_points, geodesic_summary))
    report(as_json, summary, title, points, " ", peaks)

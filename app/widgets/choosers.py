"""Choosing models, data, classes and a geodesic."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app.server import backend, visitor
from app.widgets import layout
from app.widgets.embedding_controls import choose_embedding, embedding_at_hand
from app.widgets.fields import IN_URL, field_inputs
from app.widgets.gallery_switch import gallery_switch
from geoviz.data.catalog import CATALOG, SAMPLES
from geoviz.data.dataset import Dataset
from geoviz.data.download import download
from geoviz.data.loading import needs_download
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import fitting_rows, working_spec
from geoviz.library import opening
from geoviz.library.import_history import superseded
from geoviz.library.matching import have_the_same_tests
from geoviz.library.model_files import RUNS, jobs_with_models
from geoviz.library.opening import Subject
from geoviz.measures.geodesic import classes_to_offer, with_known_classes
from geoviz.measures.settings import GeodesicSettings
from geoviz.store import Job
from geoviz.training.config import TrainConfig
from geoviz.views.model_facts import facts_line
from geoviz.wording import naming

OWN_DATA = "the model's own"
_MOST_PAIRS = 1000
_TELLING_CLASSES = {"cifar10": (1, 7)}  # Among digits, 3 and 8 show the most; here, automobile and horse.


def model_names() -> list[str]:
    """A run that the link names is listed even without weights, so that the page can say what is wrong with it."""
    store = visitor.store()
    names = [job.id for job in jobs_with_models(store)]
    linked = st.query_params.get_all("model") + st.query_params.get_all("models")
    return once_each(names) + [name for name in dict.fromkeys(linked) if name not in names and store.job(RUNS, name)]


def once_each(names: list[str]) -> list[str]:
    """A file that was imported several times, with corrections or other data, is one entry."""
    state = st.session_state
    in_use = [state["model"]] if "model" in state else st.query_params.get_all("model")
    in_use += [*state.get("models", ()), *st.query_params.get_all("models")]
    left_out = superseded(visitor.store(), in_use)
    return [name for name in names if name not in left_out]


def data_names() -> list[str]:
    return [*CATALOG, *visitor.data_files()]


def choose_data(label: str, otherwise: str | None, **options: Any) -> str | None:
    """None until a data set is chosen. `otherwise` is the entry that stands for that."""
    names = [visitor.as_listed(name) for name in data_names()]
    if otherwise:
        chosen = st.selectbox(label, [otherwise, *names], key="data", **options, **IN_URL)
    else:
        chosen = st.selectbox(label, names, None, key="data", **options, **IN_URL)
    return None if chosen in (None, otherwise) else visitor.data_listed_as(str(chosen))


def choose_models(default: list[str], photographs: list[str] | None = None) -> list[backend.Model]:
    """With `photographs`, a switch leads to those models of the gallery, and back."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if photographs:
            gallery_switch({"models": default, "data": OWN_DATA}, {"models": photographs, "data": OWN_DATA})
        names = st.multiselect(
            "Models", model_names(), default, key="models", max_selections=8, select_all=False, **IN_URL
        )
    if not names:
        st.info("Choose at least one model.")
        st.stop()
    return [backend.model(name) for name in names]


def choose_model(default: str, photographs: str | None = None) -> backend.Model:
    names = model_names()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if photographs:
            gallery_switch({"model": default, "data": OWN_DATA}, {"model": photographs, "data": OWN_DATA})
        return backend.model(st.selectbox("Model", names, names.index(default), key="model", **IN_URL))


def data_goes_without_saying(models: Sequence[backend.Model]) -> bool:
    """If not, its control stays in sight, since a message may ask for other data."""
    chosen = st.session_state.get("data", st.query_params.get("data"))
    own = {SAMPLES.get(model.network.card.data, model.network.card.data) for model in models}
    return len(own) == 1 and all(own) and chosen in (None, OWN_DATA)


def choose_test_data(models: Sequence[backend.Model]) -> str:
    if not models[0].network.card.data:
        prompt = "This model brings no images of its own. Choose some."
        chosen = choose_data("Test images", None, placeholder=prompt)
        if chosen is None:
            st.caption("To add your own, upload them on the Inspect page.")
            st.stop()
        return chosen
    help_text = "Gallery models are shown on a sample of their data. With several models, the first one's data is used."
    return choose_data("Test images", OWN_DATA, help=help_text) or own_data(models[0])


def own_data(model: backend.Model) -> str:
    """The gallery's results are stored for the sample, so that pages open on them at once."""
    if model.file.in_gallery and model.network.card.data in SAMPLES:
        return SAMPLES[model.network.card.data]
    name = opening.own_data(model.network) if model.network.card.data else None
    # An uploaded file's header could name any path on the server.
    if name is None or (visitor.in_classroom() and name not in data_names()):
        raise UserError(f"{model.file.name} comes with no images. Choose some under Test images or Data.")
    return name


def trained_configs() -> dict[str, TrainConfig]:
    """The settings of each run that has a model and can be read, by its name."""
    configs = {}
    for job in jobs_with_models(visitor.store()):
        if job.kind == RUNS:
            with suppress(UserError):
                configs[job.id] = _config(str(job.folder), job.folder.stat().st_ino, job)
    return configs


@st.cache_resource(max_entries=4096, show_spinner=False)
def _config(folder: str, version: int, _job: Job) -> TrainConfig:
    return _job.read("config", TrainConfig)


def offer_download(name: str) -> bool:
    """Whether the data is at hand. If not, a button fetches it."""
    if not needs_download(name):
        return True
    entry = CATALOG[name]
    if visitor.in_classroom():
        st.info(f"{entry.title} is not on this machine. Ask the host to download it.")
        return False
    st.info(f"{entry.title} is not on this machine.")
    if st.button(f"Download {entry.title} ({entry.megabytes:.0f} MB)", icon=":material/download:"):
        bar = st.progress(0.0)
        with layout.explaining_errors():
            for step in download(name):
                bar.progress(step.fraction, step.stage)
            st.rerun()
        bar.empty()
    return False


@contextmanager
def errors_about(name: str) -> Iterator[None]:
    """An error from within names this model."""
    try:
        yield
    except UserError as error:
        raise UserError(naming([name], str(error))) from None


def subjects_for(data_name: str, models: Sequence[backend.Model]) -> list[Subject]:
    """Each model with this data, provided that all see the same test examples. Shows what was assumed."""
    if not offer_download(data_name):
        st.stop()
    subjects = []
    for model in models:
        with errors_about(model.file.name):
            subjects.append(backend.subject(model, data_name))
        run = visitor.store().job(RUNS, model.file.name)
        if run and (status := run.status()).done and status.message:  # It diverged, or learned nothing.
            st.warning(layout.message(naming([model.file.name], status.message)))
    first = subjects[0]
    for other in subjects[1:]:
        if not have_the_same_tests(first.data, other.data):
            raise UserError(f"{other.name} needs other test images or labels than {first.name}. View them apart.")
    for note in dict.fromkeys(note for subject in subjects for note in subject.data.notes):
        about = [subject.name for subject in subjects if note in subject.data.notes]
        st.info(layout.message(naming(about, note) if len(subjects) > 1 else note))
    return subjects


def show_facts(subjects: Sequence[Subject]) -> None:
    """Of each model that was not trained here, with their sources."""
    for subject in subjects:
        card = subject.model.card.model_copy(update={"class_names": subject.data.class_names})
        if line := facts_line(card):
            st.caption(layout.plain(f"{subject.name}. {line}"))


def choose_path(
    models: Sequence[backend.Model],
    fields: list[str],
    notices: DeltaGenerator,
    expert: DeltaGenerator,
) -> tuple[list[Subject], GeodesicSettings]:
    """The models with their data, and the settings, each asked for in its own part of the page."""
    with expert if data_goes_without_saying(models) else notices:
        name = choose_test_data(models)
    with notices:
        opened = subjects_for(name, models)
        show_facts(opened)
        subjects = []
        with st.spinner("Asking the model for the images' classes"):
            for subject in opened:
                with errors_about(subject.name):
                    subjects.append(with_known_classes(subject))
    with expert:
        wanted = choose_embedding(subjects)
        values = field_inputs(GeodesicSettings, fields, columns=4)
    with notices:
        space = embedding_at_hand(opened, wanted)
        settings = GeodesicSettings(**values, **space.model_dump())
        if "pairs" in fields:
            settings = _with_fitting_pairs(subjects, settings)
    return subjects, settings


def choose_classes(data: Dataset) -> tuple[int, int]:
    labels = {data.class_names[label]: label for label in classes_to_offer(data)}
    first, second = 0, 1
    if data.labelled:
        first, second = _TELLING_CLASSES.get(data.family or "", (3, 8)) if len(labels) > 8 else (0, len(labels) - 1)
    with st.container(horizontal=True, wrap=False):
        near = st.selectbox("From class", list(labels), first, key="from", **IN_URL)
        far = st.selectbox("To class", list(labels), second, key="to", **IN_URL)
    return labels[near], labels[far]


def _with_fitting_pairs(subjects: list[Subject], settings: GeodesicSettings) -> GeodesicSettings:
    spec = max((working_spec(each.model, each.data.spec) for each in subjects), key=lambda spec: math.prod(spec.shape))
    pairs = fitting_rows(spec, min(settings.pairs, _MOST_PAIRS), settings.points)
    if pairs < settings.pairs and subjects[0].data.test.labels.bincount().max() > pairs:
        st.caption(f"At this size a page takes {pairs} images of each class. The command below can take more.")
    return settings.model_copy(update={"pairs": pairs})

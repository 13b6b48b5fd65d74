"""Choosing models, data, classes and a geodesic."""

from collections.abc import Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app import backend, layout, visitor
from app.fields import IN_URL, field_inputs
from geoviz.data.catalog import CATALOG, SAMPLE
from geoviz.data.dataset import Dataset
from geoviz.data.download import download
from geoviz.data.loading import needs_download
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import fitting_rows
from geoviz.experiments.geodesics import GeodesicSettings
from geoviz.experiments.library import RUNS, runs_with_models
from geoviz.store import Job
from geoviz.transport.fitting import is_ready

_OWN_DATA = "the model's own"
_MOST_PAIRS = 1000


def model_names() -> list[str]:
    return [job.id for job in runs_with_models(visitor.store())]


def choose_models(default: list[str]) -> list[backend.Model]:
    names = st.multiselect("Models", model_names(), default, key="models", max_selections=8, select_all=False, **IN_URL)
    if not names:
        st.info("Choose at least one model.")
        st.stop()
    return [backend.model(name) for name in names]


def choose_model(default: str) -> backend.Model:
    names = model_names()
    return backend.model(st.selectbox("Model", names, names.index(default), key="model", **IN_URL))


def choose_test_data(models: Sequence[backend.Model]) -> str:
    help_text = "Gallery models are shown on the MNIST sample. With several models, the first one's data is used."
    name = st.selectbox(
        "Test images", [_OWN_DATA, *CATALOG, *visitor.data_files()], key="data", help=help_text, **IN_URL
    )
    return own_data(models[0]) if name == _OWN_DATA else str(name)


def own_data(model: backend.Model) -> str:
    data = model.network.card.data
    return SAMPLE if model.file.in_gallery and data == "mnist" else data


def trained_configs() -> dict[str, dict[str, Any]]:
    """The settings of each run that has a model, by its name."""
    jobs = (job for job in runs_with_models(visitor.store()) if job.kind == RUNS)
    return {job.id: _config(str(job.folder), job.folder.stat().st_ino, job) for job in jobs}


@st.cache_resource(max_entries=4096, show_spinner=False)
def _config(folder: str, version: int, _job: Job) -> dict[str, Any]:
    return _job.config()


def offer_download(name: str) -> bool:
    """Whether the data is at hand. If not, a button fetches it."""
    if not needs_download(name):
        return True
    entry = CATALOG[name]
    st.info(f"{entry.title} is not on this machine." + " Ask the host to download it." * visitor.in_classroom())
    if not visitor.in_classroom() and st.button(
        f"Download {entry.title} ({entry.megabytes:.0f} MB)", icon=":material/download:"
    ):
        bar = st.progress(0.0)
        with layout.explaining_errors():
            for step in download(name):
                bar.progress(step.fraction, step.stage)
            st.rerun()
        bar.empty()
    return False


def data_for(name: str, models: Sequence[backend.Model]) -> Dataset:
    if not offer_download(name):
        st.stop()
    data = backend.test_data(models[0], backend.dataset(name))
    for model in models:
        if backend.test_data(model, backend.dataset(name)).test.fingerprint != data.test.fingerprint:
            raise UserError(f"{model.file.name} needs other test images than {models[0].file.name}. View them apart.")
        if (trained_on := model.network.card.class_names)[: len(data.class_names)] != data.class_names:
            sample = ", ".join(trained_on[:3])
            st.warning(layout.plain(f"{model.file.name} knows other classes ({sample}, ...) than {data.title} has."))
    return data


def choose_path(
    models: Sequence[backend.Model],
    fields: list[str],
    top: DeltaGenerator,
    notices: DeltaGenerator,
    expert: DeltaGenerator,
) -> tuple[Dataset, tuple[int, int], GeodesicSettings]:
    """The data, the two classes and the geodesic's settings, each asked for in its own part of the page."""
    with expert:
        name = choose_test_data(models)
    with notices:
        data = data_for(name, models)
    with top:
        classes = _choose_classes(data)
    with expert:
        settings, remarks = _choose_geodesic(data, fields)
    for remark in remarks:
        notices.info(layout.plain(remark))
    return data, classes, settings


def _choose_classes(data: Dataset) -> tuple[int, int]:
    names, last = data.class_names, len(data.class_names) - 1
    with st.container(horizontal=True, wrap=False):
        near = st.selectbox("From class", names, 3 if last >= 8 else 0, key="from", **IN_URL)
        far = st.selectbox("To class", names, min(8, last), key="to", **IN_URL)
    return names.index(near), names.index(far)


def _choose_geodesic(data: Dataset, fields: list[str]) -> tuple[GeodesicSettings, list[str]]:
    """The settings, and a notice for each way in which they differ from what was asked for."""
    settings = GeodesicSettings(**field_inputs(GeodesicSettings, ["embedding", "latent_size", *fields], columns=4))
    notices = []
    if (pairs := fitting_rows(data.spec, min(settings.pairs, _MOST_PAIRS), settings.points)) < settings.pairs:
        settings = settings.model_copy(update={"pairs": pairs})
        if data.test.labels.bincount().max() > pairs:
            notices.append(f"At this size a page takes {pairs} images of each class. For more, raise --pairs below.")
    if not is_ready(visitor.store(), data, settings):
        missing = f"No VAE of size {settings.latent_size} has been trained on {data.title}"
        missing = "The ResNet or its VAE is not on this machine" if "resnet" in settings.embedding else missing
        notices.append(f"{missing}, so this is in pixels. To get it, train a model with geodesic and that embedding.")
        settings = settings.model_copy(update={"embedding": "pixels"})
    return settings, notices

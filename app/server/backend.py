"""Cached access to the backend. What is cached is shared by all tabs, so pages never change it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import streamlit as st
from torch import Tensor

from app.server import visitor
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import PerformanceGeodesic, curve_of_logits, t_grid
from geoviz.graph.fast_logits import fast_logits
from geoviz.lessons import distributional, latent
from geoviz.lessons.latent import Filmstrip, Triangle
from geoviz.library.model_files import ModelFile, find_model
from geoviz.library.opening import Subject, open_subject
from geoviz.measures.geodesic import path_between
from geoviz.measures.settings import GeodesicSettings
from geoviz.models.class_matching import OTHER_ORDER, ClassMatcher
from geoviz.models.classifier import Classifier
from geoviz.paths import data_folder
from geoviz.reports.inspection import work_of_a_pass
from geoviz.steps import finish
from geoviz.transport.embeddings import Embedding, Latent
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.reconstruction import Reconstruction, stored_reconstruction
from geoviz.transport.settings import EmbeddingSettings
from geoviz.views.geodesics import path_pictures


@dataclass(frozen=True)
class Model:
    file: ModelFile
    digest: str
    network: Classifier


def model(name: str) -> Model:
    file = find_model(visitor.store(), name)
    return _model(str(file.path), file.digest(), file)


@st.cache_resource(max_entries=32, show_spinner=False)
def _model(path: str, digest: str, _file: ModelFile) -> Model:
    return Model(_file, digest, _file.load().to(pick_device()))


def dataset(name: str) -> Dataset:
    path = data_folder() / name
    return _dataset(name, path.stat().st_mtime_ns if path.exists() else 0)


@st.cache_resource(max_entries=4, show_spinner="Loading the data")
def _dataset(name: str, version: int) -> Dataset:
    return load_dataset(name)


_cached = partial(
    st.cache_resource,
    show_spinner=False,
    hash_funcs={
        EmbeddingSettings: repr,
        GeodesicSettings: repr,
        Model: lambda model: model.digest,
        Dataset: lambda data: (data.name, data.test.fingerprint, data.class_names),
    },
)


def subject(model: Model, data_name: str) -> Subject:
    return _subject(str(model.file.path), model, dataset(data_name))


@_cached(max_entries=16)
def _subject(path: str, model: Model, data: Dataset) -> Subject:
    return finish(open_subject(visitor.store(), model.file, data))


def suggested_names(model: Model, data_name: str) -> list[str] | None:
    """Only where the classes can't be matched, or seem to be in another order."""
    with suppress(UserError):
        if not any(note.startswith(OTHER_ORDER) for note in subject(model, data_name).data.notes):
            return None
    return _suggested_names(model, dataset(data_name))


@_cached(max_entries=16)
def _suggested_names(model: Model, data: Dataset) -> list[str] | None:
    if model.network.spec.shape != data.spec.shape:
        return None
    return ClassMatcher(model.network, data.train, data.class_names, data.ordered_by).suggested_names()


def embedding(data: Dataset, settings: EmbeddingSettings) -> Embedding:
    return _embedding(data, settings.embedding_settings())


@_cached(max_entries=8)
def _embedding(data: Dataset, settings: EmbeddingSettings) -> Embedding:
    return finish(stored_embedding(visitor.store(), data, settings))


def reconstruction(data: Dataset, settings: EmbeddingSettings) -> Reconstruction:
    latent = embedding(data, settings)
    assert isinstance(latent, Latent)
    return finish(stored_reconstruction(visitor.store(), data, latent))


@_cached(max_entries=64)
def path(data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> Geodesic:
    return path_between(data, classes, embedding(data, settings), settings)


@_cached(max_entries=128)
def pictures(data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> list[str]:
    return path_pictures(path(data, classes, settings))


@_cached(max_entries=4)
def _frames(data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> Tensor:
    return path(data, classes, settings).frames(t_grid(settings.points))


@_cached(max_entries=8)
def _fast_logits(model: Model, data: Dataset) -> Callable[[Tensor], Tensor]:
    return fast_logits(model.network, data.test.limited(3).inputs().to(pick_device()))


def work(model: Model, subject: Subject) -> float:
    """Of one pass, in multiplications."""
    return _work(model, subject.data, subject)


@_cached(max_entries=32)
def _work(model: Model, data: Dataset, _subject: Subject) -> float:
    return work_of_a_pass(_subject)


@_cached(max_entries=512)
def curve(model: Model, data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> PerformanceGeodesic:
    frames = _frames(data, classes, settings)
    logits = _fast_logits(model, data)(frames.flatten(0, 1).to(pick_device())).unflatten(0, frames.shape[:2])
    return curve_of_logits(logits.cpu().double(), classes, settings.embedding, settings.labels, settings.seed)


@_cached(max_entries=16)
def comparison(data: Dataset, classes: tuple[int, int], settings: GeodesicSettings) -> latent.LatentComparison:
    return latent.LatentComparison.of(data, classes, embedding(data, settings), settings)


@_cached(max_entries=256)
def filmstrips(
    model: Model, data: Dataset, classes: tuple[int, int], settings: GeodesicSettings, row: int
) -> list[Filmstrip]:
    return comparison(data, classes, settings).filmstrips(model.network, row)


@_cached(max_entries=256)
def triangle(model: Model, data: Dataset, classes: tuple[int, int, int], settings: GeodesicSettings) -> Triangle:
    return latent.triangle(model.network, data, classes, embedding(data, settings))


@_cached(max_entries=8)
def margins(model: Model, data: Dataset) -> tuple[Tensor, Tensor]:
    clouds = distributional.feature_clouds(model.network, data.test.limited(80).inputs())
    return distributional.margins(clouds, distributional.head_of(model.network).targets.cpu())

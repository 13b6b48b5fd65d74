"""Choosing the embedding of a geodesic, fitting one that is missing, and showing how good it is."""

from collections.abc import Sequence
from typing import Any, get_args

import streamlit as st

from app.server import backend, visitor
from app.widgets import layout
from app.widgets.fields import IN_URL
from app.widgets.job_controls import job_controls
from geoviz.data.dataset import Dataset
from geoviz.jobs.worker import submit
from geoviz.library.opening import Subject
from geoviz.measures.embedding_job import FitRequest, StoredFit
from geoviz.measures.usual_embedding import trained_embedding, usual_embedding
from geoviz.steps import duration
from geoviz.training.estimate import embedding_seconds
from geoviz.transport.fitting import can_have_vae, is_ready
from geoviz.transport.settings import Decoding, EmbeddingName, EmbeddingSettings
from geoviz.views.reconstruction import reconstruction_html, reconstruction_sentence

_FIELDS = ("embedding", "decoding", "latent_size", "vae_epochs")


def choose_embedding(subjects: Sequence[Subject]) -> EmbeddingSettings:
    """An empty control follows the models: a run is shown in the embedding that it trained with."""
    store = visitor.store()
    spec = subjects[0].data.spec
    usual = usual_embedding(store, subjects)

    def about(name: str) -> dict[str, Any]:
        field = EmbeddingSettings.model_fields[name]
        unset = usual.latent_size_for(spec) if name == "latent_size" else getattr(usual, name)
        shown = {"label": field.title, "help": field.description, "placeholder": str(unset or "to suit the data")}
        return {"key": name, **shown, **IN_URL}

    spaces = get_args(EmbeddingName) if can_have_vae(spec) else ("pixels", "pca")
    columns = st.columns(len(_FIELDS), vertical_alignment="bottom")
    values = (
        columns[0].selectbox(options=spaces, index=None, **about("embedding")),
        columns[1].selectbox(options=get_args(Decoding), index=None, **about("decoding")),
        columns[2].number_input(min_value=2, max_value=512, value=None, **about("latent_size")),
        columns[3].number_input(
            min_value=1, max_value=1000, value=None, disabled=not can_have_vae(spec), **about("vae_epochs")
        ),
    )
    asked = {name: value for name, value in zip(_FIELDS, values, strict=True) if value is not None}
    return usual_embedding(store, subjects, **asked) if asked else usual


def embedding_at_hand(subjects: Sequence[Subject], wanted: EmbeddingSettings) -> EmbeddingSettings:
    """`wanted`, or pixels until it is fitted. Where a VAE is missing, a button fits it."""
    store = visitor.store()
    offered = wanted
    is_unasked = wanted.embedding == "pixels" and st.session_state.get("embedding") is None
    has_its_own = any(trained_embedding(store, subject.name) for subject in subjects)
    if is_unasked and not has_its_own and can_have_vae(subjects[0].data.spec):
        offered = wanted.model_copy(update={"embedding": "vae"})
    missing = [subject for subject in subjects if not is_ready(store, subject.data, offered)]
    if not missing:
        return wanted
    _offer_fit(missing, offered)
    decoding = "fade" if wanted.decoding == "plain" else wanted.decoding
    return EmbeddingSettings(embedding="pixels", decoding=decoding)


def _offer_fit(subjects: list[Subject], settings: EmbeddingSettings) -> None:
    store = visitor.store()
    # Models that see the data alike share one job.
    requests = {StoredFit.id_for(request): request for request in (FitRequest.of(each, settings) for each in subjects)}
    data = subjects[0].data

    def start() -> None:
        with layout.explaining_errors():
            visitor.check_embedding(settings)
            visitor.check_duration(seconds())
            for request in requests.values():
                submit(store, StoredFit.create(store, request))

    def seconds() -> float:
        return len(requests) * embedding_seconds(settings, data.spec, len(data.train))

    def jobs() -> list[StoredFit]:
        found = (StoredFit.find(store, request) for request in requests.values())
        return [each for each in found if each and not each.status.done]

    def show_jobs() -> bool:
        unfinished = jobs()
        for each in unfinished:
            job_controls(store, each.job, each.status)
        return any(each.status.active for each in unfinished)

    if unfinished := jobs():
        st.caption("Until the embedding is fitted, images are paired in pixels.")
        layout.polling(show_jobs, any(each.status.active for each in unfinished))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        needs_resnet = settings.embedding.startswith("resnet")
        label = "Get this embedding" if needs_resnet else "Fit a VAE"
        st.button(label, key="job-fit", on_click=start, icon=":material/model_training:")
        if needs_resnet:
            st.caption("Until then, images are paired in pixels. The ResNet is downloaded if this machine lacks it.")
        else:
            st.caption(
                f"{layout.plain(data.title)} has no such VAE yet, so images are paired in pixels. "
                f"Fitting one takes about {duration(seconds())}."
            )


def show_reconstruction(data: Dataset, settings: EmbeddingSettings) -> None:
    """Nothing unless the embedding has a VAE."""
    if settings.moves_in != "vae":
        return
    with st.spinner("Comparing the VAE with PCA"):
        found = backend.reconstruction(data, settings)
    if not found.beats_pca:
        st.warning(
            "This VAE reconstructs held-out images no better than PCA, so its path is little more than a blend of "
            "pixels. More images may help, or more *VAE epochs* under *Expert settings*."
        )
    with st.expander("How well the VAE reconstructs held-out images"):
        st.html(reconstruction_html(found))
        st.caption(reconstruction_sentence(found))

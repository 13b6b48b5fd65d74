"""Fitting an embedding once, and finding it again in the store."""

import torch
from torch import Tensor

from geoviz.data.dataset import Dataset, InputSpec, Split, fingerprint
from geoviz.devices import seeded_globally
from geoviz.errors import UserError
from geoviz.models.networks.vae import VAE, PhotoVAE
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.files import TensorResult, content_key
from geoviz.transport.embeddings import PCA, Embedding, Latent, Pixels
from geoviz.transport.pca import fit_pca
from geoviz.transport.pretrained import ResNetFeatures, cached_weights
from geoviz.transport.settings import EmbeddingSettings
from geoviz.transport.vae_training import USUAL_EPOCHS, fit_vae

_HELD_OUT = 0.2  # of data that came as one part


def can_have_vae(spec: InputSpec) -> bool:
    return spec.kind == "image" and spec.shape[0] in (1, 3)


def fitted_and_held_out(data: Dataset) -> tuple[Split, Split]:
    """The examples that a VAE learns from, and those that it is judged on."""
    if not data.undivided:
        return data.train, data.test
    rest, held_out = data.train.hold_out(_HELD_OUT)
    if len(held_out) == 0:
        raise UserError(f"{data.title} has too few images to fit a VAE on. Add more, or use the embedding pixels.")
    return rest, held_out


def is_ready(store: Store, data: Dataset, settings: EmbeddingSettings) -> bool:
    """Whether `stored_embedding` answers within moments, with no download."""
    if settings.embedding.startswith("resnet") and cached_weights(settings.resnet_weights) is None:
        return False
    return settings.moves_in != "vae" or store.find("embeddings", file_name(store, data, settings)) is not None


def stored_embedding(store: Store, data: Dataset, settings: EmbeddingSettings) -> Steps[Embedding]:
    """The embedding for this data, fitted on its training images if the store lacks it."""
    if settings.embedding not in ("pixels", "pca") and not can_have_vae(data.spec):
        raise UserError(f"The embedding {settings.embedding} is for grey or RGB images. Use pixels or pca.")
    guide = ResNetFeatures(settings.resnet_weights) if settings.embedding.startswith("resnet") else None
    embedding = yield from _stored_space(store, data, settings)
    embedding.name = settings.embedding
    embedding.decoding = settings.decoding
    embedding.guide = guide
    return embedding.requires_grad_(False).to(data.train.device)


def stored_guides(store: Store, embedding: Embedding, split: Split) -> Steps[Tensor | None]:
    """The features by which an embedding pairs these examples, if it has such. They are computed once."""
    guide = embedding.guide
    if not isinstance(guide, ResNetFeatures):
        return None
    name = f"{content_key(split.fingerprint, fingerprint(*guide.parameters()))}-features.safetensors"

    def compute() -> Steps[TensorResult]:
        features = []
        for images in split.batches(64):
            features.append(guide(images))
            done = sum(map(len, features))
            yield Progress(stage="Computing ResNet features, once for this data", fraction=done / len(split))
        return TensorResult({"features": torch.cat(features)})

    stored = yield from store.cached("embeddings", name, TensorResult, compute)
    return stored.tensors["features"].to(split.device)


def _stored_space(store: Store, data: Dataset, settings: EmbeddingSettings) -> Steps[Embedding]:
    """The space in which samples move."""
    if settings.moves_in == "pixels":
        return Pixels(data.spec)
    latent_size = settings.latent_size_for(data.spec)

    def fit() -> Steps[TensorResult]:
        if settings.moves_in == "pca":
            return TensorResult(fit_pca(data.train, latent_size).state_dict(), {"data": data.name})
        examples, _ = fitted_and_held_out(data)
        latent = yield from fit_vae(examples, latent_size, settings.vae_epochs, settings.vae_augment)
        return TensorResult(latent.state_dict(), {"data": data.name, "size": [latent.vae.height, latent.vae.width]})

    name = file_name(store, data, settings)
    stored = yield from store.cached("embeddings", name, TensorResult, fit)
    embedding: Embedding
    if settings.moves_in == "pca":
        embedding = PCA(data.spec, latent_size)
    else:
        network = PhotoVAE if "vae.axes" in stored.tensors else VAE
        shape = (data.spec.shape[0], *stored.header.get("size", data.spec.shape[1:]))
        with seeded_globally(0):
            embedding = Latent(data.spec, network(shape, latent_size))
    embedding.load_state_dict(stored.tensors)
    embedding.key = name
    return embedding


def file_name(store: Store, data: Dataset, settings: EmbeddingSettings) -> str:
    stem = f"{data.family or data.train.fingerprint}-{settings.moves_in}-{settings.latent_size_for(data.spec)}"
    if settings.moves_in != "vae":
        return f"{stem}.safetensors"
    ending = "-augmented.safetensors" if settings.vae_augment else ".safetensors"
    with_usual_epochs = stem + ending
    if settings.vae_epochs == USUAL_EPOCHS:
        return with_usual_epochs
    if settings.vae_epochs:
        return f"{stem}-{settings.vae_epochs}-epochs{ending}"
    budgeted = f"{stem}-budgeted{ending}"
    # A named set is so large that the usual epochs are at least its budget.
    if data.family and not store.find("embeddings", budgeted) and store.find("embeddings", with_usual_epochs):
        return with_usual_epochs
    return budgeted

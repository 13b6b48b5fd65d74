"""Fitting an embedding once, and finding it again in the store."""

import math
import time

import torch
from pydantic import Field
from torch import Tensor

from geoviz.data.augment import shift_and_flip
from geoviz.data.dataset import Dataset, Split, fingerprint
from geoviz.devices import seeded_generator, seeded_globally
from geoviz.errors import UserError
from geoviz.settings import Settings
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.files import TensorResult, content_key
from geoviz.transport.embeddings import PCA, Embedding, EmbeddingName, Latent, Pixels
from geoviz.transport.pretrained import DEFAULT_WEIGHTS, ResNetFeatures, cached_weights

_VAE_BATCH = 128
_VAE_EPOCHS = 20
_PCA_ROWS = 10_000


class EmbeddingSettings(Settings):
    embedding: EmbeddingName = Field(
        "pixels",
        title="Embedding",
        description="Where samples are paired and moved. A ResNet only pairs; they then move in pixels or the VAE.",
    )
    latent_size: int = Field(16, ge=2, le=512, title="Latent size", description="Of the VAE or the PCA.")
    vae_epochs: int = Field(_VAE_EPOCHS, ge=1, le=1000, title="VAE epochs", description="Of the VAE's own training.")
    vae_augment: bool = Field(False, title="Augment the VAE", description="Train it on shifted and mirrored images.")
    resnet_weights: str = Field(
        DEFAULT_WEIGHTS, title="ResNet weights", description="A model on the Hugging Face hub, or a safetensors file."
    )

    @property
    def moves_in(self) -> str:
        return {"resnet": "pixels", "resnet-vae": "vae"}.get(self.embedding, self.embedding)


def principal_axes(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean, and the `count` leading axes as columns (zero past the points' rank)."""
    mean = points.mean(dim=0)
    centred = (points - mean).cpu()
    if centred.shape[1] <= min(2048, len(centred)):
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)
    else:
        with seeded_globally(0):
            axes = torch.svd_lowrank(centred, q=min(2 * count + 16, *centred.shape), niter=4)[2]
    axes = axes[:, :count]
    # An axis's sign is arbitrary; fix it so that pictures don't flip between machines.
    axes = axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()
    return mean, torch.nn.functional.pad(axes, (0, count - axes.shape[1])).to(points)


def fit_pca(split: Split, latent_size: int) -> PCA:
    pca = PCA(split.spec, latent_size)
    sample = split.limited(split.spec.scaled_count(_PCA_ROWS))
    pca.mean, pca.components = principal_axes(sample.inputs().flatten(1), pca.components.shape[1])
    return pca


def fit_vae(split: Split, settings: EmbeddingSettings) -> Steps[Latent]:
    device = split.device
    epochs = settings.vae_epochs
    with seeded_globally(0):
        latent = Latent(split.spec, settings.latent_size).to(device)
    generator = seeded_generator(device, 0)
    total = epochs * math.ceil(len(split) / _VAE_BATCH)
    optimizer = torch.optim.AdamW(latent.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 4e-3 if split.spec.shape[0] == 1 else 1.5e-3, total_steps=max(total, 20), pct_start=0.15
    )
    done = 0
    started = time.monotonic()
    for _ in range(epochs):
        for rows in torch.randperm(len(split), generator=generator, device=device).split(_VAE_BATCH):
            optimizer.zero_grad()
            images = split.inputs(rows)
            if settings.vae_augment:
                images = shift_and_flip(images, pixels=4, flip=True, generator=generator)
            latent.vae.negative_elbo(images, generator).backward()
            torch.nn.utils.clip_grad_norm_(latent.parameters(), 200)
            optimizer.step()
            schedule.step()
            done += 1
            left = (time.monotonic() - started) / done * (total - done)
            yield Progress(stage="Training the VAE, once for this data set", fraction=done / total, seconds_left=left)
    return latent.requires_grad_(False)


def is_ready(store: Store, data: Dataset, settings: EmbeddingSettings) -> bool:
    """Whether `stored_embedding` answers within moments, with no download."""
    if settings.embedding.startswith("resnet") and cached_weights(settings.resnet_weights) is None:
        return False
    return settings.moves_in != "vae" or store.find("embeddings", _file_name(data, settings)) is not None


def stored_embedding(store: Store, data: Dataset, settings: EmbeddingSettings) -> Steps[Embedding]:
    """The embedding for this data, fitted on its training images if the store lacks it."""
    if settings.embedding not in ("pixels", "pca") and not (data.spec.kind == "image" and data.spec.shape[0] in (1, 3)):
        raise UserError(f"The embedding {settings.embedding} is for grey or RGB images. Use pixels or pca.")
    guide = ResNetFeatures(settings.resnet_weights) if settings.embedding.startswith("resnet") else None
    embedding = yield from _stored_space(store, data, settings)
    embedding.name = settings.embedding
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
    is_pca = settings.moves_in == "pca"

    def fit() -> Steps[TensorResult]:
        fitted: Embedding
        if is_pca:
            fitted = fit_pca(data.train, settings.latent_size)
        else:
            fitted = yield from fit_vae(data.train, settings)
        return TensorResult(fitted.state_dict(), {"data": data.name})

    stored = yield from store.cached("embeddings", _file_name(data, settings), TensorResult, fit)
    with seeded_globally(0):
        embedding = PCA(data.spec, settings.latent_size) if is_pca else Latent(data.spec, settings.latent_size)
    embedding.load_state_dict(stored.tensors)
    return embedding


def _file_name(data: Dataset, settings: EmbeddingSettings) -> str:
    name = f"{data.family or data.train.fingerprint}-{settings.moves_in}-{settings.latent_size}"
    if settings.moves_in == "vae" and settings.vae_epochs != _VAE_EPOCHS:
        name += f"-{settings.vae_epochs}-epochs"
    if settings.moves_in == "vae" and settings.vae_augment:
        name += "-augmented"
    return f"{name}.safetensors"

"""Fitting an embedding once, and finding it again in the store."""

import math
import time

import torch
from torch import Tensor

from geoviz.data.dataset import Dataset, InputSpec, Split
from geoviz.devices import seeded_generator
from geoviz.errors import UserError
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.files import read_tensors, write_tensors
from geoviz.transport.embeddings import PCA, Embedding, EmbeddingName, Latent, Pixels

LATENT_SIZE = 16
_VAE_BATCH = 128
_VAE_EPOCHS = 20
_PCA_ROWS = 10_000


def principal_axes(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean, and the `count` leading axes as columns (zero past the points' rank)."""
    mean = points.mean(dim=0)
    centred = (points - mean).cpu()
    if centred.shape[1] <= min(2048, len(centred)):
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)
    else:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            axes = torch.svd_lowrank(centred, q=min(2 * count + 16, *centred.shape), niter=4)[2]
    axes = axes[:, :count]
    # An axis's sign is arbitrary; fix it so that pictures don't flip between machines.
    axes = axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()
    return mean, torch.nn.functional.pad(axes, (0, count - axes.shape[1])).to(points)


def fit_pca(split: Split, latent_size: int) -> PCA:
    pca = PCA(InputSpec.of(split.stored), latent_size)
    pca.mean, pca.components = principal_axes(split.limited(_PCA_ROWS).inputs().flatten(1), pca.components.shape[1])
    return pca


def fit_vae(split: Split, latent_size: int, epochs: int = _VAE_EPOCHS) -> Steps[Latent]:
    device = split.labels.device
    latent = _blank_vae(InputSpec.of(split.stored), latent_size).to(device)
    generator = seeded_generator(device, 0)
    total = epochs * math.ceil(len(split) / _VAE_BATCH)
    optimizer = torch.optim.AdamW(latent.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=max(total, 20), pct_start=0.15)
    done, started = 0, time.monotonic()
    for _ in range(epochs):
        for rows in torch.randperm(len(split), generator=generator, device=device).split(_VAE_BATCH):
            optimizer.zero_grad()
            latent.vae.negative_elbo(split.inputs(rows), generator).backward()
            torch.nn.utils.clip_grad_norm_(latent.parameters(), 200)
            optimizer.step()
            schedule.step()
            done += 1
            left = (time.monotonic() - started) / done * (total - done)
            yield Progress(stage="Training the VAE, once for this data set", fraction=done / total, seconds_left=left)
    return latent.requires_grad_(False)


def is_ready(store: Store, data: Dataset, name: EmbeddingName, latent_size: int = LATENT_SIZE) -> bool:
    """Whether `stored_embedding` answers within moments."""
    return name != "vae" or store.find("embeddings", _file_name(data, name, latent_size)) is not None


def stored_embedding(
    store: Store, data: Dataset, name: EmbeddingName, latent_size: int = LATENT_SIZE
) -> Steps[Embedding]:
    """The embedding for this data, fitted on its training images if the store lacks it."""
    if name == "pixels":
        return Pixels(data.spec)
    if name == "vae" and data.spec.kind != "image":
        raise UserError("The VAE is for images. Use the embedding pixels or pca.")
    file_name = _file_name(data, name, latent_size)
    embedding: Embedding
    if path := store.find("embeddings", file_name):
        embedding = PCA(data.spec, latent_size) if name == "pca" else _blank_vae(data.spec, latent_size)
        embedding.load_state_dict(read_tensors(path)[0])
        return embedding.requires_grad_(False).to(data.train.labels.device)
    embedding = fit_pca(data.train, latent_size) if name == "pca" else (yield from fit_vae(data.train, latent_size))
    write_tensors(store.root / "embeddings" / file_name, embedding.state_dict(), {"data": data.name})
    return embedding


def _blank_vae(spec: InputSpec, latent_size: int) -> Latent:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return Latent(spec, latent_size)


def _file_name(data: Dataset, name: str, latent_size: int) -> str:
    return f"{data.family or data.train.fingerprint}-{name}-{latent_size}.safetensors"

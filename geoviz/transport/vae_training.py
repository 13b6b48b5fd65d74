"""Training a VAE that suits the images: their kind, their size and their number."""

import math
import time
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.augment import shift_and_flip
from geoviz.data.dataset import InputSpec, Split, as_float
from geoviz.data.pictures import looks_like_ink, resized
from geoviz.devices import seeded_generator, seeded_globally
from geoviz.models.networks.vae import VAE, PhotoVAE
from geoviz.steps import Progress, Steps
from geoviz.transport.embeddings import Latent
from geoviz.transport.pca import principal_axes

USUAL_EPOCHS = 20
_STEPS = {"grey": (1200, 10_000), "colour": (400, 1200)}  # the fewest and the most, unless epochs are given
_FEW_IMAGES = 5000  # up to which they are varied at each step, since a VAE would learn them by heart
_MOST_LARGE_IMAGES = 5000
_WORKING_SIDE = 32
_PRINCIPAL_ROWS = 10_000
_STAGE = "Training the VAE, once for this data set"


class Budget(NamedTuple):
    size: tuple[int, int]  # the height and width that the VAE works at
    batch_size: int
    steps: int


def budget_for(spec: InputSpec, examples: int, epochs: int | None) -> Budget:
    channels, height, width = spec.shape
    scale = min(1.0, _WORKING_SIDE / math.sqrt(height * width))
    size = (max(1, round(scale * height)), max(1, round(scale * width)))
    if spec.is_large:
        examples = min(examples, _MOST_LARGE_IMAGES)
    batch_size = 128 if channels == 1 and examples > _FEW_IMAGES else 64
    steps = (epochs or USUAL_EPOCHS) * math.ceil(examples / batch_size)
    if epochs is None:
        fewest, most = _STEPS["grey" if channels == 1 else "colour"]
        steps = min(max(steps, fewest), most)
    return Budget(size, batch_size, steps)


def fit_vae(split: Split, latent_size: int, epochs: int | None = None, augment: bool = False) -> Steps[Latent]:
    """`augment` adds the paper's shifts and mirror images."""
    budget = budget_for(split.spec, len(split), epochs)
    images = yield from training_images(split, budget.size)
    generator = seeded_generator(images.device, 0)

    def drawn(count: int) -> Tensor:
        return as_float(images[torch.randint(len(images), (count,), generator=generator, device=images.device)])

    is_ink = looks_like_ink(drawn(256))

    def batch_of(count: int) -> Tensor:
        batch = drawn(count)
        if len(images) <= _FEW_IMAGES:
            batch = _varied(batch, is_ink, generator)
        return shift_and_flip(batch, pixels=4, flip=True, generator=generator) if augment else batch

    with seeded_globally(0):
        vae = (VAE if is_ink else PhotoVAE)(tuple(images.shape[1:]), latent_size).to(images.device)
    if isinstance(vae, PhotoVAE):
        sample = batch_of(_PRINCIPAL_ROWS).flatten(1)
        centre, axes = principal_axes(sample, min(latent_size, sample.shape[1]))
        axes = F.pad(axes, (0, latent_size - axes.shape[1]))
        vae.start_from(centre, axes, (sample @ axes).std(dim=0))
    optimizer = torch.optim.AdamW(vae.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 4e-3 if is_ink else 2e-3, total_steps=max(budget.steps, 20), pct_start=0.15
    )
    started = time.monotonic()
    for done in range(1, budget.steps + 1):
        optimizer.zero_grad()
        vae.negative_elbo(batch_of(budget.batch_size), generator).backward()
        torch.nn.utils.clip_grad_norm_(vae.parameters(), 200)
        optimizer.step()
        schedule.step()
        left = (time.monotonic() - started) / done * (budget.steps - done)
        yield Progress(stage=_STAGE, fraction=done / budget.steps, seconds_left=left)
    return Latent(split.spec, vae).requires_grad_(False)


def training_images(split: Split, size: tuple[int, int]) -> Steps[Tensor]:
    return at_size(split.limited(_MOST_LARGE_IMAGES) if split.spec.is_large else split, size)


def at_size(split: Split, size: tuple[int, int]) -> Steps[Tensor]:
    if split.spec.shape[1:] == size:
        return split.stored
    reduced = []
    for batch in split.batches():
        reduced.append(resized(as_float(batch), size).half())
        yield Progress(stage="Reducing the images for the VAE", fraction=sum(map(len, reduced)) / len(split))
    return torch.cat(reduced)


def _varied(images: Tensor, is_ink: bool, generator: torch.Generator) -> Tensor:
    """Zoomed and moved at random. Photographs bear much more of it than ink, and may be mirrored."""
    count = len(images)
    draws = 2 * torch.rand(6, count, generator=generator, device=images.device) - 1
    strength = (0.1 if is_ink else 0.35) * draws[5].abs()
    zoom_x, zoom_y, shift_x, shift_y = strength * draws[:4]
    scale_x = 1 + zoom_x
    if not is_ink:
        scale_x = scale_x * draws[4].sign()
    zero = torch.zeros_like(scale_x)
    matrices = torch.stack([scale_x, zero, shift_x, zero, 1 + zoom_y, shift_y], dim=1).view(count, 2, 3)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

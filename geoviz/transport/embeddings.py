"""The spaces in which points are paired and moved."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from geoviz.data.dataset import InputSpec, as_float
from geoviz.models.calling import batch_size_for
from geoviz.models.networks.vae import VAE

EmbeddingName = Literal["pixels", "pca", "vae", "resnet", "resnet-vae"]


class Embedding(nn.Module, ABC):
    """A fitted, frozen pair of maps between inputs and flat codes."""

    name: EmbeddingName
    guide: Callable[[Tensor], Tensor] | None  # other features of the inputs, by which they are paired

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.spec = spec
        self.guide = None

    @abstractmethod
    def encode(self, inputs: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, codes: Tensor) -> Tensor: ...


class Pixels(Embedding):
    name = "pixels"

    def encode(self, inputs: Tensor) -> Tensor:
        return as_float(inputs).flatten(1)

    def decode(self, codes: Tensor) -> Tensor:
        return codes.reshape(-1, *self.spec.shape)


class PCA(Embedding):
    name = "pca"
    mean: Tensor
    components: Tensor

    def __init__(self, spec: InputSpec, latent_size: int) -> None:
        super().__init__(spec)
        size = torch.Size(spec.shape).numel()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("components", torch.zeros(size, min(latent_size, size)))

    def encode(self, inputs: Tensor) -> Tensor:
        return _in_batches(lambda batch: (as_float(batch).flatten(1) - self.mean) @ self.components, inputs, 1024)

    def decode(self, codes: Tensor) -> Tensor:
        return self.spec.clip((codes @ self.components.T + self.mean).view(-1, *self.spec.shape))


class Latent(Embedding):
    """A VAE's latent space; an image is encoded by its posterior mean."""

    name = "vae"

    def __init__(self, spec: InputSpec, latent_size: int) -> None:
        super().__init__(spec)
        self.vae = VAE(spec.shape, latent_size)

    def encode(self, inputs: Tensor) -> Tensor:
        return _in_batches(lambda batch: self.vae.posterior(as_float(batch))[0], inputs, batch_size_for(inputs))

    def decode(self, codes: Tensor) -> Tensor:
        return _in_batches(lambda batch: self.vae.pixel_logits(batch).sigmoid(), codes, 512)


@torch.no_grad()
def _in_batches(function: Callable[[Tensor], Tensor], rows: Tensor, size: int) -> Tensor:
    return torch.cat([function(batch) for batch in rows.split(size)])

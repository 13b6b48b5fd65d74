"""The spaces in which points are paired and moved."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.data.dataset import InputSpec, as_float
from geoviz.data.pictures import resized
from geoviz.models.calling import batch_size_for
from geoviz.models.networks.vae import VAE, PhotoVAE
from geoviz.transport.settings import Decoding, EmbeddingName


class Embedding(nn.Module, ABC):
    """A fitted, frozen pair of maps between inputs and flat codes."""

    name: EmbeddingName
    decoding: Decoding = "fade"
    is_linear = True  # If so, a straight line between two codes decodes to a blend of the two ends.
    key = ""  # stands for its fitted weights, if it came from a store
    guide: Callable[[Tensor], Tensor] | None  # other features of the inputs, by which they are paired

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.spec = spec
        self.guide = None

    @abstractmethod
    def encode(self, inputs: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, codes: Tensor) -> Tensor: ...

    def with_residuals(self, codes: Tensor, shares: Tensor, inputs: Tensor, decoded: Tensor) -> Tensor:
        """The decoded codes, plus these shares of what the decoder loses of the inputs that they are mixed from.

        The first axis of `shares`, `inputs` and their `decoded` codes runs over the ends. Nothing is clipped.
        """
        samples = self.decode(codes)
        return samples + (shares * self._fitting_part(inputs - decoded, decoded, samples)).sum(dim=0)

    def _fitting_part(self, residuals: Tensor, decoded: Tensor, samples: Tensor) -> Tensor:
        return residuals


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
    """A VAE's latent space; an image is encoded by its posterior mean. The VAE may work at a reduced size."""

    name = "vae"
    is_linear = False

    def __init__(self, spec: InputSpec, vae: VAE) -> None:
        super().__init__(spec)
        self.vae = vae

    def encode(self, inputs: Tensor) -> Tensor:
        def mean(batch: Tensor) -> Tensor:
            return self.vae.posterior(resized(as_float(batch), (self.vae.height, self.vae.width)))[0]

        return _in_batches(mean, inputs, batch_size_for(inputs))

    def decode(self, codes: Tensor) -> Tensor:
        return resized(_in_batches(self.vae.decode, codes, 512), self.spec.shape[1:])

    def _fitting_part(self, residuals: Tensor, decoded: Tensor, samples: Tensor) -> Tensor:
        """Where a stroke of ink has moved on, its residual would stay behind as a ghost."""
        if isinstance(self.vae, PhotoVAE):
            return residuals
        change = F.pad((samples - decoded).abs(), (1, 1, 1, 1))
        # The largest change among each pixel's neighbours; max_pool2d takes several times as long.
        change = change[..., :-2].maximum(change[..., 1:-1]).maximum(change[..., 2:])
        change = change[..., :-2, :].maximum(change[..., 1:-1, :]).maximum(change[..., 2:, :])
        return residuals * (1 - change).pow(3)


@torch.no_grad()
def _in_batches(function: Callable[[Tensor], Tensor], rows: Tensor, size: int) -> Tensor:
    return torch.cat([function(batch) for batch in rows.split(size)])

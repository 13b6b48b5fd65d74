"""A small convolutional variational autoencoder, for grey or colour images."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_COLOUR_NOISE = 0.1


class VAE(nn.Module):
    """The decoder is kept light, since training decodes every synthetic sample."""

    def __init__(self, shape: tuple[int, ...], latent_size: int) -> None:
        super().__init__()
        channels, self.height, self.width = shape
        grid = (math.ceil(self.height / 4), math.ceil(self.width / 4))
        cells = math.prod(grid)
        width_factor = 1 if channels == 1 else 2
        self.encoder = nn.Sequential(
            nn.Conv2d(channels, 16 * width_factor, 5, stride=2, padding=2),
            nn.SiLU(),
            nn.Conv2d(16 * width_factor, 32 * width_factor, 3, stride=2, padding=1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(32 * width_factor * cells, 192 * width_factor),
            nn.SiLU(),
            nn.Linear(192 * width_factor, 2 * latent_size),
        )
        self.expand = nn.Sequential(
            nn.Linear(latent_size, 256), nn.ReLU(), nn.Linear(256, 24 * cells), nn.ReLU(), nn.Unflatten(1, (*grid, 24))
        )
        # Sub-pixel convolution: each grid cell gives 4x4 pixels, far more cheaply than convolving at full size.
        self.paint = nn.Sequential(
            nn.Conv2d(24, 32 * width_factor, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32 * width_factor, 16 * channels, 3, padding=1),
            nn.PixelShuffle(4),
        )
        self.to(memory_format=torch.channels_last)

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance."""
        mean, log_variance = self.encoder(images).chunk(2, dim=1)
        return mean, log_variance

    def pixel_logits(self, codes: Tensor) -> Tensor:
        return self.paint(self.expand(codes).permute(0, 3, 1, 2))[:, :, : self.height, : self.width]

    def negative_elbo(self, images: Tensor, generator: torch.Generator) -> Tensor:
        mean, log_variance = self.posterior(images)
        noise = torch.randn(mean.shape, generator=generator, device=mean.device)
        logits = self.pixel_logits(mean + (log_variance / 2).exp() * noise)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        if images.shape[1] == 1:
            reconstruction = F.binary_cross_entropy_with_logits(logits, images, reduction="sum")
        else:  # Bernoulli pixels suit ink, but weigh a photograph's detail so little that it decodes to a blur.
            reconstruction = F.mse_loss(logits.sigmoid(), images, reduction="sum") / (2 * _COLOUR_NOISE**2)
        return (reconstruction + divergence) / len(images)

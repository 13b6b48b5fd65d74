"""Small convolutional variational autoencoders: one for ink on a plain ground, and one for photographs."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PIXEL_NOISE = 0.05


class VAE(nn.Module):
    """Bernoulli pixels, which suit ink. The decoder is kept light, since training decodes every synthetic sample."""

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

    def painted(self, codes: Tensor) -> Tensor:
        return self.paint(self.expand(codes).permute(0, 3, 1, 2))[:, :, : self.height, : self.width]

    def decode(self, codes: Tensor) -> Tensor:
        return self.painted(codes).sigmoid()

    def reconstruction_loss(self, codes: Tensor, images: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.painted(codes), images, reduction="sum")

    def negative_elbo(self, images: Tensor, generator: torch.Generator) -> Tensor:
        mean, log_variance = self.posterior(images)
        noise = torch.randn(mean.shape, generator=generator, device=mean.device)
        reconstruction = self.reconstruction_loss(mean + (log_variance / 2).exp() * noise, images)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return (reconstruction + divergence) / len(images)


class PhotoVAE(VAE):
    """It starts as probabilistic PCA, and its networks learn corrections to that.

    From nothing, a VAE needs many thousands of photographs to draw level with PCA. Its pixels are Gaussian, since
    Bernoulli pixels weigh a photograph's detail so little that it decodes to a blur.
    """

    centre: Tensor
    axes: Tensor
    spreads: Tensor

    def __init__(self, shape: tuple[int, ...], latent_size: int) -> None:
        super().__init__(shape, latent_size)
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("axes", torch.zeros(math.prod(shape), latent_size))
        self.register_buffer("spreads", torch.ones(latent_size))
        # It sees the linear picture. What it learns in one place holds in all, so it needs few images.
        self.sharpen = nn.Sequential(
            nn.Conv2d(shape[0], 48, 9, stride=4, padding=4),
            nn.ReLU(),
            nn.Conv2d(48, 16 * shape[0], 3, padding=1),
            nn.PixelShuffle(4),
        ).to(memory_format=torch.channels_last)
        for last_layer in (self.encoder[-1], self.paint[-2], self.sharpen[-2]):
            for parameter in last_layer.parameters():
                nn.init.zeros_(parameter)

    def start_from(self, centre: Tensor, axes: Tensor, spreads: Tensor) -> None:
        """The images' mean, their principal axes as columns, and their standard deviation along each."""
        self.centre = centre.view_as(self.centre)
        self.axes = axes
        self.spreads = spreads.clamp(min=_PIXEL_NOISE)

    def posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        centred = images - self.centre
        correction, log_variance = super().posterior(centred)
        mean = centred.flatten(1) @ self.axes / self.spreads + correction
        return mean, log_variance + 2 * (_PIXEL_NOISE / self.spreads).log()

    def _pixels(self, codes: Tensor) -> Tensor:
        linear = ((codes * self.spreads) @ self.axes.T).view(-1, *self.centre.shape)
        sharpening = self.sharpen(4 * linear)[:, :, : self.height, : self.width]  # at about unit variance
        return self.centre + linear + (sharpening + self.painted(codes)) / 4

    def decode(self, codes: Tensor) -> Tensor:
        return self._pixels(codes).clamp(0, 1)

    def reconstruction_loss(self, codes: Tensor, images: Tensor) -> Tensor:
        return F.mse_loss(self._pixels(codes), images, reduction="sum") / (2 * _PIXEL_NOISE**2)

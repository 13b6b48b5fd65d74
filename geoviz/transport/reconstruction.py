"""How well a VAE reconstructs images that it has not seen, beside PCA of the same size."""

from functools import partial

from torch.nn import functional as F

from geoviz.data.dataset import Dataset, Split, as_float
from geoviz.data.pictures import thumbnail_uri
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import Result
from geoviz.transport.embeddings import Latent
from geoviz.transport.fitting import fitted_and_held_out
from geoviz.transport.pca import fit_pca
from geoviz.transport.vae_training import at_size, training_images

_MOST_IMAGES = 500
_SHOWN = 8


class Reconstruction(Result):
    """Errors are mean squared errors of a pixel, at the size that the VAE works at."""

    vae_error: float
    pca_error: float
    latent_size: int
    size: tuple[int, int]
    images: int
    pictures: dict[str, list[str]]  # of a few images, by "real", "vae" and "pca"

    @property
    def beats_pca(self) -> bool:
        return self.vae_error < self.pca_error


def stored_reconstruction(store: Store, data: Dataset, latent: Latent) -> Steps[Reconstruction]:
    """For a VAE that `stored_embedding` gave for this data."""
    name = latent.key.replace(".safetensors", "-reconstruction.json")
    return store.cached("embeddings", name, Reconstruction, partial(reconstruction_of, latent, data))


def reconstruction_of(latent: Latent, data: Dataset) -> Steps[Reconstruction]:
    fitted, held_out = fitted_and_held_out(data)
    vae = latent.vae
    size = (vae.height, vae.width)
    images = as_float((yield from at_size(held_out.limited(_MOST_IMAGES), size)))
    known = yield from training_images(fitted, size)
    codes = vae.posterior(images)[0]
    pca = fit_pca(Split(known, known.new_zeros(len(known))), codes.shape[1])
    versions = {"real": images, "vae": vae.decode(codes), "pca": pca.decode(pca.encode(images))}
    every = max(1, len(images) // _SHOWN)
    return Reconstruction(
        vae_error=float(F.mse_loss(versions["vae"], images)),
        pca_error=float(F.mse_loss(versions["pca"], images)),
        latent_size=codes.shape[1],
        size=size,
        images=len(images),
        pictures={name: list(map(thumbnail_uri, each[::every][:_SHOWN])) for name, each in versions.items()},
    )

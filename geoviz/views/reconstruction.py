"""A VAE's reconstructions, beside the real images and those of PCA."""

from geoviz.transport.reconstruction import Reconstruction
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.wording import counted

_TITLES = {"real": "Held-out images", "vae": "From the VAE", "pca": "From PCA"}


def reconstruction_html(found: Reconstruction) -> str:
    rows = []
    for name, title in _TITLES.items():
        tiles = [Tile(picture, []) for picture in found.pictures[name]]
        rows.append(f"<b>{title}</b>{picture_row(tiles, wrap=False, width=72, crisp=False)}")
    return "".join(rows)


def reconstruction_sentence(found: Reconstruction) -> str:
    height, width = found.size
    return (
        f"On {counted(found.images, 'held-out image')} at {width}×{height} pixels, the mean squared error is "
        f"{found.vae_error:.3g} for the VAE and {found.pca_error:.3g} for PCA. Each keeps {found.latent_size} numbers "
        "an image."
    )

"""The default VAE on a few images of a data set: its time, its error beside PCA's, and its geodesics' ends.

python -m benchmarks.vaes DATA COUNT... [--frames FOLDER]
"""

import time
from dataclasses import replace
from pathlib import Path

import click
from torchvision.utils import save_image

from benchmarks.timing import DEVICE, show
from geoviz.data.loading import load_dataset
from geoviz.evaluation.geodesic import t_grid
from geoviz.measures.usual_embedding import usual_decoding
from geoviz.steps import finish
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.reconstruction import reconstruction_of
from geoviz.transport.settings import EmbeddingSettings, PairingSettings
from geoviz.transport.vae_training import fit_vae
from geoviz.views.table import Cell, Table


@click.command()
@click.argument("name")
@click.argument("counts", nargs=-1, type=int)
@click.option("--frames", type=click.Path(file_okay=False, exists=True, path_type=Path), help="Save filmstrips here.")
def main(name: str, counts: tuple[int, ...], frames: Path | None) -> None:
    whole = load_dataset(name).for_training().divided().to(DEVICE)
    first, second = (whole.test.of_class(label, 16) for label in whole.present_classes()[:2])
    rows: list[list[Cell]] = []
    for count in counts:
        data = replace(whole, train=whole.train.limited(count).in_memory())
        started, cpu_started = time.perf_counter(), time.process_time()
        vae = finish(fit_vae(data.train, EmbeddingSettings().latent_size_for(data.spec)))
        times = [time.perf_counter() - started, time.process_time() - cpu_started]
        found = finish(reconstruction_of(vae, data))
        vae.decoding = usual_decoding(data)
        strips = Geodesic.between(first, second, vae, PairingSettings()).frames(t_grid(9))
        rows.append([len(data.train), *times, found.vae_error, found.pca_error, float((strips[0] - first).abs().max())])
        if frames:
            shown = strips[:, :4].transpose(0, 1).flatten(0, 1)
            save_image(shown, frames / f"{Path(name).stem}-{count}.png", nrow=9)
    formats = {"Seconds": ".0f", "CPU seconds": ".0f", "VAE error": ".4f", "PCA error": ".4f", "Gap at t = 0": ".0e"}
    show(whole.title, Table(["Images", *formats], rows, formats))


if __name__ == "__main__":
    main()

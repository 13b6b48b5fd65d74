from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import checked_inputs
from geoviz.measures.settings import GeodesicSettings

_EMBEDDING_HELP = "Where images are paired and moved; by default a run's own, else a stored vae, else pixels."
_DECODING_HELP = (
    "fade and move end at the real images; plain is the decoder's output alone, as in the paper. By default plain for "
    "a run that trained so, move for photographs and point clouds, else fade."
)
_PAIRS_HELP = "Test images of each class; by default 64, and fewer of large photographs."


@click.command()
@options.model
@click.option("--classes", nargs=2, metavar="A B", help="The two ends, by name or number; by default the first two.")
@options.data
@options.options_for(
    GeodesicSettings.model_fields, embedding=_EMBEDDING_HELP, decoding=_DECODING_HELP, pairs=_PAIRS_HELP
)
@options.device
@options.as_json
def command(
    model: str,
    classes: tuple[str, str] | None,
    data: str | None,
    declared: options.Declared,
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    settings = GeodesicSettings(**options.given(flags))
    inputs = checked_inputs(model, data, declared)

    from geoviz.cli.work.geodesic import run_geodesic

    run_geodesic(inputs, settings, classes, device, as_json)

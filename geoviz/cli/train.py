import copy
from functools import partial
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Inputs, checked_inputs, data_files
from geoviz.cli.options import Declared
from geoviz.cli.output_files import model_output_file, refuse_to_replace
from geoviz.data.names import existing_name
from geoviz.errors import UserError
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.training.config import METHOD_FIELDS, TrainConfig
from geoviz.training.methods.catalog import METHOD_OPTIONS, PART_OPTIONS


def _with_owners(name: str) -> Any:
    fields = {key: each.model_fields[name] for key, each in PART_OPTIONS.items() if name in each.model_fields}
    field = copy.copy(next(iter(fields.values())))
    if len({each.default for each in fields.values()}) > 1:
        defaults = ", ".join(f"{key} {each.default}" for key, each in fields.items() if each.default is not None)
        field.description, field.default = f"{field.description or ''}  [defaults: {defaults}]", None
    else:
        field.description = f"({', '.join(fields)}) {field.description or ''}"
    return field


def _checked_start(flags: dict[str, Any], declared: Declared, out: Path | None) -> Inputs:
    if declared.factory:
        raise UserError("A run can't hold your own class (--model). Fine-tune it with `geoviz harden`.")
    declared = declared._replace(hints=declared.hints.corrected({}, arch=flags["arch"]))
    return checked_inputs(flags["init"], flags["data"], declared, output=out)


@click.command()
@options.options_for(
    TrainConfig.model_fields | {name: _with_owners(name) for name in METHOD_FIELDS},
    arch=f"The network: {', '.join(ARCHITECTURES)}. With --init, that file's: timm:NAME or torchvision:NAME.",
    method=f"A base and add-ons, joined by +: {', '.join(METHOD_OPTIONS)}.  [default: erm]",
)
@partial(options.model_facts, without=("arch",))
@click.option("--out", metavar="FILE", callback=model_output_file, help="Also write the model as a safetensors file.")
@click.option("--background", is_flag=True, help="Queue the run for the worker, and return at once.")
@options.device
@options.as_json
def command(out: Path | None, background: bool, device: str, as_json: bool, declared: Declared, **flags: Any) -> None:
    if declared.flags() and not flags["init"]:
        raise UserError(f"{declared.flags()[0]} describes a model to start from. Name one (--init), or leave it out.")
    chosen = options.given(flags)
    config = TrainConfig(**chosen)
    start = _checked_start(flags, declared, out) if flags["init"] else None
    refuse_to_replace(out, [*data_files(config.data), Path(config.embedding_settings().resnet_weights)])
    if background and (out or device != "auto"):
        raise UserError("--background can't be combined with --out or --device. Leave them out, or train here.")
    if not start:
        existing_name(config.data)

    from geoviz.cli.work.train import run_train

    run_train(chosen, start, out, background, device, as_json)

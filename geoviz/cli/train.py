import copy
from functools import partial
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import data_files, named_data, named_subject
from geoviz.cli.options import Declared
from geoviz.cli.output import note, report
from geoviz.cli.output_files import model_output_file, refuse_to_replace
from geoviz.cli.runs import run_in_foreground
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.worker import submit
from geoviz.library.runs import Run
from geoviz.models.networks.architectures import ARCHITECTURES, USUAL
from geoviz.settings import flag
from geoviz.store import Store
from geoviz.training.config import METHOD_FIELDS, TrainConfig
from geoviz.training.methods import METHODS, PARTS
from geoviz.training.trainer import check_fit


def _with_owners(name: str) -> Any:
    fields = {key: part.Options.model_fields[name] for key, part in PARTS.items() if name in part.Options.model_fields}
    field = copy.copy(next(iter(fields.values())))
    if len({each.default for each in fields.values()}) > 1:
        defaults = ", ".join(f"{key} {each.default}" for key, each in fields.items() if each.default is not None)
        field.description, field.default = f"{field.description or ''}  [defaults: {defaults}]", None
    else:
        field.description = f"({', '.join(fields)}) {field.description or ''}"
    return field


def _stored_start(flags: dict[str, Any], declared: Declared, device: str, out: Path | None) -> dict[str, Any]:
    """The run names the stored model, which has the declared facts."""
    if declared.factory:
        raise UserError("A run can't hold your own class (--model). Fine-tune it with `geoviz harden`.")
    declared = declared._replace(hints=declared.hints.corrected({}, arch=flags["arch"]))
    start = named_subject(flags["init"], flags["data"], device, declared, output=out)
    return {"init": start.name, "arch": None, "data": start.data.name}


@click.command()
@options.options_for(
    TrainConfig.model_fields | {name: _with_owners(name) for name in METHOD_FIELDS},
    arch=f"The network: {', '.join(ARCHITECTURES)}. With --init, that file's: timm:NAME or torchvision:NAME.",
    method=f"A base and add-ons, joined by +: {', '.join(METHODS)}.  [default: erm]",
)
@partial(options.model_facts, without=("arch",))
@click.option("--out", metavar="FILE", callback=model_output_file, help="Also write the model as a safetensors file.")
@click.option("--background", is_flag=True, help="Queue the run for the worker, and return at once.")
@options.device
@options.as_json
def command(out: Path | None, background: bool, device: str, as_json: bool, declared: Declared, **flags: Any) -> None:
    store = Store.default()
    if flags["init"]:
        TrainConfig(**options.given(flags))  # Its mistakes show before the model is read.
        flags |= _stored_start(flags, declared, device, out)
    elif declared.flags():
        raise UserError(f"{declared.flags()[0]} describes a model to start from. Name one (--init), or leave it out.")
    config = TrainConfig(**options.given(flags))
    refuse_to_replace(out, [*data_files(config.data), Path(config.embedding_settings().resnet_weights)])
    if background and (out or device != "auto"):
        raise UserError("--background can't be combined with --out or --device. Leave them out, or train here.")
    for name in sorted(options.given(flags).keys() - config.model_dump().keys()):
        note(f"Note: {flag(name)} has no effect on the method {config.method}.")
    # Mistakes that show at once leave no run behind.
    pick_device(device)
    data = named_data(config.data)
    for text in data.notes:
        note(f"Note: {text}")
    if not (flags["arch"] or config.init) and data.spec.kind != "image":
        config = TrainConfig(**options.given(flags), arch=USUAL[data.spec.kind])
    check_fit(config, data)
    job = Run.create(store, config)
    if background:
        submit(store, job)
        report(as_json, Run.read(job).summary(), f"Queued {job.id}. Follow it with `geoviz runs show {job.id}`.")
    else:
        run_in_foreground(store, job, device, as_json, out)

from pathlib import Path
from typing import Any

from geoviz.cli import options
from geoviz.cli.inputs import Inputs
from geoviz.cli.output import note, report
from geoviz.cli.runs import run_in_foreground
from geoviz.cli.work.subjects import named_data, named_subject
from geoviz.devices import pick_device
from geoviz.jobs.worker import submit
from geoviz.library.runs import Run
from geoviz.models.networks.architectures import USUAL
from geoviz.settings import flag
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import check_fit


def run_train(
    chosen: dict[str, Any], start: Inputs | None, out: Path | None, background: bool, device: str, as_json: bool
) -> None:
    """`chosen` are the settings that were given, and `start` is the model that `--init` names."""
    store = Store.default()
    if start:
        # The run names the stored model, which has the declared facts.
        subject = named_subject(start, device)
        chosen = options.given(chosen | {"init": subject.name, "arch": None, "data": subject.data.name})
    config = TrainConfig(**chosen)
    for name in sorted(chosen.keys() - config.model_dump().keys()):
        note(f"Note: {flag(name)} has no effect on the method {config.method}.")
    # Mistakes that show at once leave no run behind.
    pick_device(device)
    data = named_data(config.data)
    for text in data.notes:
        note(f"Note: {text}")
    if not (chosen.get("arch") or config.init) and data.spec.kind != "image":
        config = TrainConfig(**chosen, arch=USUAL[data.spec.kind])
    check_fit(config, data)
    job = Run.create(store, config)
    if background:
        submit(store, job)
        report(as_json, Run.read(job).summary(), f"Queued {job.id}. Follow it with `geoviz runs show {job.id}`.")
    else:
        run_in_foreground(store, job, device, as_json, out)

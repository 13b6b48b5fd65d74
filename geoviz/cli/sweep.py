from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import named_data
from geoviz.cli.output import note, output_file, report, show_progress
from geoviz.experiments.jobs import run_job
from geoviz.experiments.sweeps import running
from geoviz.experiments.sweeps.cost import estimated_sweep_seconds
from geoviz.experiments.sweeps.plan import Sweep
from geoviz.experiments.sweeps.published import published_table
from geoviz.experiments.sweeps.reading import read_sweep
from geoviz.experiments.sweeps.summary import differences_of, rows_of, summary
from geoviz.figures.sweep_tables import difference_table, long_table, wide_table
from geoviz.figures.table import Table
from geoviz.settings import command_line
from geoviz.steps import duration
from geoviz.store import Store
from geoviz.store.files import write_atomically


def sweep_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        options.as_json,
        options.device,
        click.option("--csv", metavar="FILE", callback=output_file, help="Also write the rows to this file."),
        click.option("--estimate", is_flag=True, help="Only say what it would cost."),
        click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."),
        click.option("--workers", type=click.IntRange(1, 256), help="Trials at once here; by default one a GPU."),
        click.option(
            "--seed", "seeds", type=click.IntRange(min=0), multiple=True, help="Replace its seeds; repeatable."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--scale", help="Apply the file's [scale.NAME] table.")
@sweep_options
def command(file: Path, scale: str | None, **flags: Any) -> None:
    run_sweep(read_sweep(file, scale), command_line("sweep", str(file), scale=scale), **flags)


def run_sweep(
    sweep: Sweep, line: str, seeds: tuple[int, ...], estimate: bool, csv: Path | None, device: str, **flags: Any
) -> None:
    if seeds:
        sweep, line = sweep.model_copy(update={"seeds": seeds}), line + "".join(f" --seed {seed}" for seed in seeds)
    as_json, source = flags.pop("as_json"), published_table(sweep.published).source if sweep.published else ""
    trials, seconds = len(sweep.trials()), estimated_sweep_seconds(sweep)
    cost = f"{sweep.title}. {trials} trial{'s' * (trials > 1)}: about {duration(seconds)} on this machine, "
    cost += "less what is already done."
    if estimate:
        report(as_json, {"title": sweep.title, "trials": trials, "estimated_seconds": seconds}, cost)
        return
    note(cost)
    store = Store.default()
    job = running.sweep_job(store, sweep, line, named_data)
    try:
        show_progress(run_job(store, job, device, work=partial(running.work, **flags)))
    except KeyboardInterrupt:
        note("\nStopped. The same command goes on from here.")
        raise SystemExit(130) from None
    stored = running.StoredSweep.read(job)
    rows, differences = rows_of(stored), differences_of(stored)
    if csv:
        write_atomically(csv, long_table(rows).csv().encode())
    heading = f"{sweep.title}\nOn the {sweep.split} split. Accuracies in %, with 95% intervals over seeds."
    paired: list[str | Table] = ["\nPaired differences", difference_table(differences)] * bool(differences)
    closing = [
        sweep.out_of_reach(),
        source and f"\nPublished: {source}",
        sweep.differences and f"Differences: {sweep.differences}",
    ]
    report(as_json, summary(stored), heading, wide_table(rows), *paired, *closing)
    for result in stored.results:
        if result.error or result.note:
            note(f"{result.run or 'A trial'}, seed {result.seed}: {result.error or result.note}")
    if stored.status.state != "finished":
        note(f"{stored.status.message or 'Cancelled.'} The same command tries what is left.")
        raise SystemExit(1)

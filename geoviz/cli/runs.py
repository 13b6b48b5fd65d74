from pathlib import Path

import click

from geoviz.cli import options
from geoviz.cli.output import note, report, show_progress
from geoviz.cli.output_files import output_file, write_output
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library import housekeeping
from geoviz.library.runs import Run, all_runs, find_run
from geoviz.store import Job, Store
from geoviz.views.result_tables import epoch_table, runs_table


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_runs, as_json=as_json)


@command.command("list")
@options.as_json
def list_runs(as_json: bool) -> None:
    """List your runs, newest first, and then the gallery's."""
    runs, unreadable = all_runs(Store.default())
    for problem in unreadable.values():
        note(f"Note: {problem}")
    damaged = [{"run": name, "state": "damaged", "message": problem} for name, problem in unreadable.items()]
    report(as_json, {"runs": damaged + [run.summary() for run in runs]}, runs_table(runs, unreadable))


@command.command()
@click.argument("run")
@options.as_json
def show(run: str, as_json: bool) -> None:
    """Show a run's state and epochs."""
    _show(Run.read(find_run(Store.default(), run)), as_json)


@command.command()
@click.argument("run")
@options.as_json
def cancel(run: str, as_json: bool) -> None:
    """Stop a queued or running run. It keeps its finished epochs."""
    store = Store.default()
    job = find_run(store, run)
    if not job.status().active:
        raise UserError(f"{run} is {job.status().state}, so there is nothing to cancel.")
    store.cancel(job)
    report(as_json, Run.read(job).summary(), f"Cancelled {run}. Go on with `geoviz runs resume {run}`.")


@command.command()
@click.argument("run")
@options.device
@options.as_json
def resume(run: str, device: str, as_json: bool) -> None:
    """Go on from a run's last finished epoch."""
    store = Store.default()
    run_in_foreground(store, find_run(store, run), device, as_json)


@command.command()
@click.argument("run")
@click.argument("name")
@options.as_json
def rename(run: str, name: str, as_json: bool) -> None:
    """Give a run another name."""
    store = Store.default()
    job = housekeeping.rename_run(store, find_run(store, run), name)
    report(as_json, {"run": job.id}, f"{run} is now {job.id}.")


@command.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--out", metavar="FILE", required=True, callback=output_file, help="The zip to write.")
@options.as_json
def export(runs: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Write runs to a zip, which unpacks into any home folder."""
    write_output(out, housekeeping.exported([find_run(Store.default(), run) for run in dict.fromkeys(runs)]))
    report(as_json, {"runs": runs, "file": str(out)}, f"Wrote {out}.")


@command.command()
@click.argument("runs", nargs=-1, required=True)
@click.confirmation_option(prompt="Delete for good, weights included?")
@options.as_json
def delete(runs: tuple[str, ...], as_json: bool) -> None:
    """Delete runs."""
    store = Store.default()
    for job in [find_run(store, run) for run in dict.fromkeys(runs)]:
        housekeeping.delete_job(store, job)
    report(as_json, {"deleted": runs}, f"Deleted {', '.join(runs)}.")


def run_in_foreground(store: Store, job: Job, device: str, as_json: bool, out: Path | None = None) -> None:
    try:
        show_progress(run_job(store, job, device))
    except KeyboardInterrupt:
        note(f"\nStopped. Go on with `geoviz runs resume {job.id}`.")
        raise SystemExit(130) from None
    run = Run.read(job)
    _show(run, as_json)
    written = _write_model(run, out) if out else True
    if run.status.state != "finished" or not written:
        raise SystemExit(1)


def _write_model(run: Run, out: Path) -> bool:
    """A run that went wrong never replaces a file, and one with no good epoch writes none."""
    went_well = run.status.state == "finished" and not run.status.message
    has_good_weights = run.status.done and bool(run.history.epochs)
    if went_well or (has_good_weights and not out.is_file()):
        write_output(out, run.model_path.read_bytes())
        return True
    note(f"{out} was {'left as it was' if out.is_file() else 'not written'}, since the run didn't end well.")
    return False


def _show(run: Run, as_json: bool) -> None:
    closing = f"Run {run.id}: {run.status.state}."
    if run.clean_accuracy is not None:
        closing += (
            f" Accuracy {run.clean_accuracy:.2%} on {run.history.test_size:,} test examples of {run.config.data}."
        )
    report(as_json, run.summary(), epoch_table(run.history), closing, run.config.command())
    for text in run.history.notes:
        note(f"Note: {text}")
    if run.status.message:
        note(run.status.message)

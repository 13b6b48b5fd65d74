from pathlib import Path

from geoviz.cli.inputs import data_files
from geoviz.cli.output import note, report, show_progress
from geoviz.cli.output_files import refuse_to_replace, write_output
from geoviz.cli.work.subjects import named_data
from geoviz.data.dataset import Dataset
from geoviz.jobs.running import run_job
from geoviz.library.model_files import find_model
from geoviz.library.opening import Subject
from geoviz.steps import duration
from geoviz.store import Store
from geoviz.sweeps.cost import estimated_sweep_seconds
from geoviz.sweeps.given_models import GivenModel
from geoviz.sweeps.published import published_table
from geoviz.sweeps.reading import read_sweep
from geoviz.sweeps.recipes import recipe_file, recipe_names
from geoviz.sweeps.results import TrialResult
from geoviz.sweeps.running import StoredSweep, SweepRequest
from geoviz.sweeps.summary import differences_of, rows_of
from geoviz.views.sweep_json import sweep_summary
from geoviz.views.sweep_latex import latex_note, sweep_latex
from geoviz.views.sweep_tables import correlation_lines, difference_table, long_table, table_caption, wide_table
from geoviz.views.table import Table
from geoviz.wording import as_sentence, counted


def run_sweep(
    file: Path,
    scale: str | None,
    line: str,
    seeds: tuple[int, ...],
    estimate: bool,
    csv: Path | None,
    latex: Path | None,
    device: str,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
) -> None:
    sweep = read_sweep(file, scale)
    if seeds:
        sweep = sweep.model_copy(update={"seeds": seeds})
        line += "".join(f" --seed {seed}" for seed in seeds)
    trials = sweep.trials()
    store = Store.default()
    subjects = [_opened(store, model, data, device) for model, data in sweep.sources()]
    inputs = [path for name in {trial.config.data for trial in trials} for path in data_files(name)]
    inputs += [path for model, _ in sweep.sources() for path in find_model(store, model.source).paths()]
    for output in (csv, latex):
        refuse_to_replace(output, inputs)
    seconds = estimated_sweep_seconds(sweep, subjects=subjects)
    cost = f"{as_sentence(sweep.title)} {counted(len(trials), 'trial')}: about {duration(seconds)} on this machine, "
    cost += "less what is already done."
    if estimate:
        report(as_json, {"title": sweep.title, "trials": len(trials), "estimated_seconds": seconds}, cost)
        return
    note(cost)
    data_of = named_data if subjects else _data_with_notes  # A given model's trial notes how it saw the data.
    job = StoredSweep.create(store, SweepRequest.of(sweep, line, data_of, subjects))
    try:
        show_progress(run_job(store, job, work=lambda: StoredSweep.read(job).work(store, device, workers, scheduler)))
    except KeyboardInterrupt:
        note("\nStopped. The same command goes on from here.")
        raise SystemExit(130) from None
    stored = StoredSweep.read(job)
    if csv:
        write_output(csv, long_table(rows_of(stored)).csv().encode())
    if latex:
        write_output(latex, sweep_latex(stored).encode())
        if text := latex_note(stored):
            note(f"Note: {text}")
    report(as_json, sweep_summary(stored), *_for_people(stored))
    for text, results in _by_remark(stored).items():
        first = f"{results[0].run or 'A trial'}, seed {results[0].seed}"
        others = f", and {counted(len(results) - 1, 'other trial')}" if len(results) > 1 else ""
        note(f"{first}{others}: {text}")
    if stored.status.state != "finished":
        note(f"{stored.status.message or 'Cancelled.'} The same command tries what is left.")
        raise SystemExit(1)


def list_recipes(as_json: bool) -> None:
    titles = {name: read_sweep(recipe_file(name), "quick").title for name in recipe_names()}
    report(as_json, {"recipes": titles}, Table(["Recipe", "Title"], [[*row] for row in titles.items()]))


def _by_remark(stored: StoredSweep) -> dict[str, list[TrialResult]]:
    trials: dict[str, list[TrialResult]] = {}
    for result in stored.results:
        if text := result.error or result.note:
            trials.setdefault(text, []).append(result)
    return trials


def _opened(store: Store, model: GivenModel, data: str, device: str) -> Subject:
    return show_progress(model.open(store, named_data(data), device))


def _data_with_notes(name: str) -> Dataset:
    data = named_data(name)
    for text in data.notes:
        note(f"Note: {text}")
    return data


def _for_people(stored: StoredSweep) -> list[str | Table]:
    sweep = stored.sweep
    parts: list[str | Table] = [f"{sweep.title}\n{table_caption(sweep)}", wide_table(rows_of(stored))]
    if differences := differences_of(stored):
        parts += ["\nPaired differences", difference_table(differences)]
    if sweep.correlate:
        parts.append("\n".join(["", *correlation_lines(rows_of(stored), sweep.correlate)]))
    parts.append(sweep.out_of_reach())
    if sweep.published:
        parts.append(f"\nPublished: {published_table(sweep.published).source}")
    if sweep.differences:
        parts.append(f"Differences: {sweep.differences}")
    return parts

"""One trial: train, unless the store has that run or the model is given, and measure."""

from dataclasses import replace

from geoviz.data.dataset import Dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.running import explanation, run_job
from geoviz.library.housekeeping import current_run_name
from geoviz.library.opening import Subject, open_subject
from geoviz.library.runs import Run
from geoviz.measures.measure import measured
from geoviz.measures.measurement import Statistic
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import content_key
from geoviz.sweeps.given_models import GivenModel
from geoviz.sweeps.plan import Trial
from geoviz.sweeps.results import TrialResult


def run_name(store: Store, trial: Trial, data: Dataset) -> str:
    """From all that decides the weights, so that sweeps share their runs."""
    settings = trial.config.model_dump(mode="json", exclude={"data"})
    key = content_key(settings, data.train.fingerprint, data.test.fingerprint)
    return current_run_name(store, f"{trial.config.method.replace('+', '-')}-{key[:10]}")


def run_trial(store: Store, trial: Trial, data: Dataset, device: str) -> Steps[TrialResult]:
    """A failure is a result too."""
    if trial.given:
        return (yield from _trial_of_given_model(store, trial, trial.given, data, device))
    result = TrialResult(row=trial.row, seed=trial.config.seed, run=run_name(store, trial, data))
    try:
        data = data.to(pick_device(device))
        job = Run.create(store, trial.config, result.run)
        status = yield from run_job(store, job, work=lambda: Run.read(job).train_on(store, data), wait=True)
        if not status.done:
            raise UserError(f"Its run, {job.id}, was cancelled.")
        subject = yield from open_subject(store, job.id, data, device=device)
        statistics = yield from _statistics(store, trial, subject)
        seconds = sum(epoch.seconds for epoch in Run.read(job).history.epochs)
    except Exception as error:
        return result.model_copy(update={"error": explanation(error)})
    return result.model_copy(update={"measures": statistics, "training_seconds": seconds, "note": status.message})


def _trial_of_given_model(
    store: Store, trial: Trial, given: GivenModel, data: Dataset, device: str
) -> Steps[TrialResult]:
    result = TrialResult(row=trial.row, seed=trial.config.seed)
    try:
        subject = yield from given.open(store, data, device)
        statistics = yield from _statistics(store, trial, subject)
    except Exception as error:
        return result.model_copy(update={"error": explanation(error)})
    card = subject.model.card
    notes = list(subject.data.notes)
    if card.guessed:
        notes.insert(0, f"Guessed: its {', '.join(card.guessed).replace('_', ' ')}.")
    found = {"run": subject.name, "measures": statistics, "sources": card.sources, "note": " ".join(notes)}
    return result.model_copy(update=found)


def _statistics(store: Store, trial: Trial, subject: Subject) -> Steps[dict[str, Statistic]]:
    """Where two measurements give a figure of one name, the first stands."""
    if trial.measures.split == "validation":
        _, validation = subject.data.train.hold_out(trial.config.validation)
        subject = replace(subject, data=replace(subject.data, test=validation))
    found: dict[str, Statistic] = {}
    for measure in trial.to_measure():
        measurement = yield from measured(store, subject, measure)
        for title, statistic in measure.with_defaults(subject).statistics(measurement).items():
            found.setdefault(title, statistic)
    return found

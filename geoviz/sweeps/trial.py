"""One trial: train, unless the store has that run or the model is given, and measure."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from geoviz.data.dataset import Dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.jobs.running import explanation, run_job
from geoviz.library.housekeeping import current_run_name
from geoviz.library.opening import Subject, open_subject
from geoviz.library.run_training import RunTraining
from geoviz.library.runs import Run
from geoviz.measures.measure import measured
from geoviz.measures.measurement import Statistic
from geoviz.registry import used_by
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.files import content_key
from geoviz.sweeps.given_models import GivenModel
from geoviz.sweeps.plan import Trial
from geoviz.sweeps.results import TrialResult


class WorkerLostError(Exception):
    """The process that had the trial is gone."""


class Machine(Protocol):
    """Where a trial's heavy work is done. Its models and data are always opened beside the store."""

    def train(self, job: Job, data: Dataset, start: Subject | None) -> Steps[Status]: ...

    def measure(self, trial: Trial, subject: Subject) -> Steps[dict[str, Statistic]]: ...


@dataclass(frozen=True)
class ThisMachine:
    store: Store
    device: str

    def train(self, job: Job, data: Dataset, start: Subject | None) -> Steps[Status]:
        training = RunTraining(self.store, Run.read(job))
        if start:
            return training.from_model(start)
        return training.on_data(data.to(pick_device(self.device)))

    def measure(self, trial: Trial, subject: Subject) -> Steps[dict[str, Statistic]]:
        """Where two measurements give a figure of one name, the first stands."""
        if trial.measures.split == "validation":
            _, validation = subject.data.train.hold_out(trial.config.validation)
            subject = replace(subject, data=replace(subject.data, test=validation))
        found: dict[str, Statistic] = {}
        for measure in trial.to_measure():
            measurement = yield from measured(self.store, subject, measure)
            for title, statistic in measure.with_defaults(subject).statistics(measurement).items():
                found.setdefault(title, statistic)
        return found


def _as_stored_runs_are_named(settings: dict[str, Any]) -> dict[str, Any]:
    """Their names date from when all decoding was plain and the VAE had fixed defaults, none of which touch pixels."""
    if settings.get("embedding") == "pixels" and settings.get("decoding") == "fade":
        settings = settings | {"decoding": "plain", "latent_size": 16, "vae_epochs": 20}
    return {name: value for name, value in settings.items() if (name, value) != ("decoding", "plain")}


def run_name(store: Store, trial: Trial, data: Dataset, start: Subject | None = None) -> str:
    """From all that decides the weights, so that sweeps share their runs."""
    config = trial.config
    settings = _as_stored_runs_are_named(config.model_dump(mode="json", exclude={"data", "init"}))
    others = [each.revision for each in used_by(config.method, config.arch)]
    if start:
        others.append(str(start.digest))
    key = content_key(settings, data.train.fingerprint, data.test.fingerprint, *sorted(others))
    return current_run_name(store, f"{config.method.replace('+', '-')}-{key[:10]}")


def run_trial(
    store: Store, trial: Trial, data: Dataset, device: str, machine: Machine | None = None
) -> Steps[TrialResult]:
    """A failure is a result too."""
    machine = machine or ThisMachine(store, device)
    result = TrialResult(row=trial.row, seed=trial.config.seed)
    try:
        data = _divided_alike(trial, data)
        if trial.given:
            return (yield from _of_given_model(store, trial, trial.given, data, device, machine))
        start = (yield from trial.start.open(store, data, device)) if trial.start else None
        result = result.model_copy(update={"run": run_name(store, trial, data, start)})
        # The run names the stored model, which holds whatever was declared about it.
        config = trial.config.model_copy(update={"init": start.name}) if start else trial.config
        job = Run.create(store, config, result.run)
        status = yield from run_job(store, job, work=lambda: machine.train(job, data, start), wait=True)
        if not status.done:
            raise UserError(f"Its run, {job.id}, was cancelled.")
        subject = yield from open_subject(store, job.id, data.to(pick_device(device)), device=device)
        statistics = yield from machine.measure(trial, subject)
        seconds = sum(epoch.seconds for epoch in Run.read(job).history.epochs)
    except WorkerLostError:
        raise
    except Exception as error:
        return result.model_copy(update={"error": explanation(error)})
    note = " ".join(filter(None, [status.message, *(_notes_on(start) if start else ())]))
    found = {"measures": statistics, "training_seconds": seconds, "note": note}
    return result.model_copy(update=found | {"sources": start.model.card.sources if start else {}})


def _divided_alike(trial: Trial, data: Dataset) -> Dataset:
    """Data that comes as one part is divided before a model renumbers its classes, so all rows get the same test."""
    if trial.beside_training:
        data.require_labels()
    if data.labelled and (trial.start or trial.beside_training):
        return data.divided()
    return data


def _of_given_model(
    store: Store, trial: Trial, given: GivenModel, data: Dataset, device: str, machine: Machine
) -> Steps[TrialResult]:
    subject = yield from given.open(store, data, device)
    statistics = yield from machine.measure(trial, subject)
    return TrialResult(
        row=trial.row,
        seed=trial.config.seed,
        run=subject.name,
        measures=statistics,
        sources=subject.model.card.sources,
        note=" ".join(_notes_on(subject)),
    )


def _notes_on(subject: Subject) -> list[str]:
    notes = list(subject.data.notes)
    if guessed := subject.model.card.guessed:
        notes.insert(0, f"Guessed: its {', '.join(guessed).replace('_', ' ')}.")
    return notes

"""One trial: train, unless the store has that run, and measure."""

import time

from geoviz.data.dataset import Dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.jobs import explanation, run_job
from geoviz.experiments.library import RUNS, find_model
from geoviz.experiments.runs import Run, create_run, train_on
from geoviz.experiments.sweeps.measuring import measure
from geoviz.experiments.sweeps.plan import Trial
from geoviz.experiments.sweeps.results import TrialResult
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.store import content_key


def run_name(trial: Trial, data: Dataset) -> str:
    """From all that decides the weights, so that sweeps share their runs."""
    settings = trial.config.model_dump(mode="json", exclude={"data"})
    key = content_key(settings, data.train.fingerprint, data.test.fingerprint)
    return f"{trial.config.method.replace('+', '-')}-{key[:10]}"


def run_trial(store: Store, trial: Trial, data: Dataset, device: str) -> Steps[TrialResult]:
    """A failure is a result too."""
    result = TrialResult(row=trial.row, seed=trial.config.seed, run=run_name(trial, data))
    try:
        data = data.to(pick_device(device))
        job = store.job(RUNS, result.run) or create_run(store, trial.config, result.run)
        while job.status().state == "running":  # Another sweep is training it.
            time.sleep(0.2)
            yield Progress(stage=f"Waiting for {job.id}", fraction=0)
        if not (yield from run_job(store, job, device, work=lambda store, job, _: train_on(store, job, data))).done:
            raise UserError(f"Its run, {job.id}, was cancelled.")
        run, measures = Run.read(job), (yield from measure(store, trial, find_model(store, job.id), data))
    except Exception as error:
        return result.model_copy(update={"error": explanation(error)})
    seconds = sum(epoch.seconds for epoch in run.history.epochs)
    return result.model_copy(update={"measures": measures, "training_seconds": seconds, "note": run.status.message})

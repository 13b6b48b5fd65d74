"""Reports in the store. One is named after all that decides it, so a repeated request finds it."""

from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.inspection.inspector import Inspector
from geoviz.experiments.inspection.report import InspectSettings, Report
from geoviz.experiments.library import ModelFile, find_model, fitted
from geoviz.settings import Record
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.store import content_key

INSPECTIONS = "inspections"


class InspectRequest(Record):
    model: str
    model_digest: str
    data: str
    data_fingerprint: str
    settings: InspectSettings

    @classmethod
    def of(cls, model: ModelFile, data: Dataset, settings: InspectSettings) -> "InspectRequest":
        known = {"model_digest": model.digest(), "data_fingerprint": data.test.fingerprint}
        return cls(model=model.name, data=data.name, settings=settings, **known)

    @property
    def key(self) -> str:
        return content_key(self.model_dump(mode="json"))


def inspection_job(store: Store, request: InspectRequest) -> Job:
    return store.job_for(INSPECTIONS, request.key, request)


def read_report(job: Job) -> Report | None:
    return Report(**stored) if (stored := job.read("report")) else None


def work(store: Store, job: Job, device: str) -> Steps[Status]:
    request = InspectRequest(**job.config())
    file = find_model(store, request.model)
    model = file.load().to(pick_device(device))
    data = fitted(model, load_dataset(request.data))
    if (file.digest(), data.test.fingerprint) != (request.model_digest, request.data_fingerprint):
        raise UserError(f"{request.model} or its data changed after this report was asked for. Ask again.")
    inspector, written = Inspector(request.model, model, data, request.settings, store, read_report(job)), None
    for progress in inspector.steps():
        if inspector.report is not written:
            job.write("report", written := inspector.report)
        yield progress
    job.write("report", inspector.report)
    return Status(state="finished")

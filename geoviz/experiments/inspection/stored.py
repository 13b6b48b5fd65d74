"""Reports in the store. One is named after all that decides it, so a repeated request finds it."""

from geoviz.data.dataset import Dataset
from geoviz.experiments.inspection.inspector import Inspector
from geoviz.experiments.inspection.report import InspectSettings, Report
from geoviz.experiments.library import ModelFile
from geoviz.experiments.requests import ModelOnData
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.store import content_key

INSPECTIONS = "inspections"


class InspectRequest(ModelOnData):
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
    model, data = request.opened(store, device)
    inspector, written = Inspector(request.model, model, data, request.settings, store, read_report(job)), None
    for progress in inspector.steps():
        if inspector.report is not written:
            job.write("report", written := inspector.report)
        yield progress
    job.write("report", inspector.report)
    return Status(state="finished")

"""Reports in the store. One is named after all that decides it, so a repeated request finds it."""

from contextlib import suppress

from geoviz.jobs.protocol import StoredJob
from geoviz.library.opening import Subject
from geoviz.measures.kinds import KINDS
from geoviz.measures.measure import is_brief
from geoviz.measures.requests import NAMES, SubjectRequest
from geoviz.reports.inspection import inspect
from geoviz.reports.report import Report
from geoviz.reports.settings import InspectSettings
from geoviz.settings import command_line, optional_field
from geoviz.steps import Steps
from geoviz.store import Status, Store
from geoviz.store.files import DamagedFileError, content_key


class InspectRequest(SubjectRequest):
    settings: InspectSettings
    class_names: tuple[str, ...] = ()
    brief: bool = optional_field(False)  # It tells such a report from one that an earlier geoviz took longer over.

    @classmethod
    def of(cls, subject: Subject, settings: InspectSettings) -> "InspectRequest":
        brief = is_brief(subject, settings.thorough)
        return cls(**cls.fields_for(subject), settings=settings, class_names=subject.data.class_names, brief=brief)

    def command(self) -> str:
        return command_line("inspect", self.model, data=self.data, **self.settings.model_dump(exclude_defaults=True))


class StoredReport(StoredJob[InspectRequest, Report]):
    kind = "inspections"
    request_type = InspectRequest
    result_type = Report
    result_name = "report"

    @classmethod
    def id_for(cls, request: InspectRequest) -> str:
        versions = {kind.kind: kind.version for kind in KINDS}
        return content_key(request.model_dump(mode="json", exclude=NAMES), versions)

    @classmethod
    def all_about(cls, store: Store, subject: Subject) -> "list[StoredReport]":
        """Every finished report on this model, on any data and by any version of geoviz, newest first."""
        found = []
        for job in store.jobs(cls.kind):
            with suppress(DamagedFileError):
                request = job.read("config", InspectRequest)
                if request.model_digest == subject.digest or request.model == subject.name:
                    found.append(cls.read(job))
        return [stored for stored in found if stored.status.done]

    @property
    def report(self) -> Report | None:
        """Under the request's names, since the model or its data may have been renamed."""
        if self.result is None:
            return None
        request = self.request
        peers = [peer.model_copy(update={"name": request.model}) for peer in self.result.peers[:1]]
        names = {"model": request.model, "data": request.data, "notes": request.notes}
        names["data_title"] = request.data_title or self.result.data_title
        return self.result.model_copy(update=names | {"peers": peers + self.result.peers[1:]})

    def is_complete(self, result: Report) -> bool:
        return result.finished

    def work(self, store: Store, device: str) -> Steps[Status]:
        subject = yield from self.request.open(store, device)
        return (yield from self.inspect(store, subject))

    def inspect(self, store: Store, subject: Subject) -> Steps[Status]:
        """For a caller that has opened the model and its data already."""
        report = yield from inspect(store, subject, self.request.settings, lambda part: self.job.write("report", part))
        self.job.write("report", report)
        return Status(state="finished")

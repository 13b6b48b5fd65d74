"""What every kind of job has: a request, a status, a result, and the work that computes it."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, ClassVar, Self

from geoviz.settings import Record
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.files import DamagedFileError

# By the store's folder. They are named as text because they live in the layers above this one.
KINDS = {
    "runs": "geoviz.library.runs:Run",
    "imports": "geoviz.library.imports:Import",
    "certifications": "geoviz.measures.certification_job:StoredCertification",
    "inspections": "geoviz.reports.report_job:StoredReport",
    "comparisons": "geoviz.reports.comparison_job:StoredComparison",
    "fits": "geoviz.measures.embedding_job:StoredFit",
    "hardenings": "geoviz.reports.hardening_job:StoredHardening",
    "sweeps": "geoviz.sweeps.running:StoredSweep",
}


@dataclass(frozen=True)
class StoredJob[RequestT: Record, ResultT: Record](ABC):
    """A job as its folder has it at one moment. A kind of job is a subclass, and a line in `KINDS`."""

    kind: ClassVar[str]
    request_type: ClassVar[type[Any]]  # of config.json
    result_type: ClassVar[type[Any]]
    result_name: ClassVar[str]  # the stem of the result's file

    job: Job
    request: RequestT
    status: Status
    result: ResultT | None  # as much of it as there is so far

    @classmethod
    @abstractmethod
    def id_for(cls, request: RequestT) -> str:
        """The name of its folder. If that is a key of all that decides the result, the work is never done twice."""

    @abstractmethod
    def work(self, store: Store, device: str) -> Steps[Status]:
        """Goes on from `result`, and keeps the result's file up to date."""

    @abstractmethod
    def is_complete(self, result: ResultT) -> bool:
        """Whether nothing is missing that a finished job would have."""

    @classmethod
    def read(cls, job: Job) -> Self:
        """Raises `DamagedFileError` if the request can't be read. Any other damage shows in the status."""
        status = job.status()  # First, so that a result is never older than a status that says it is finished.
        result = None
        with suppress(DamagedFileError):
            result = job.read(cls.result_name, cls.result_type)
        stored = cls(job, job.read("config", cls.request_type), status, result)
        if status.done and (result is None or not stored.is_complete(result)):
            lost = f"{cls.result_name}.json" if result is None else "A file"
            message = f"{lost} in {job.folder} is missing or was edited."
            return replace(stored, status=Status(state="damaged", message=message))
        return stored

    @classmethod
    def find(cls, store: Store, request: RequestT) -> Self | None:
        """The job that answers this request, under the names that the request uses."""
        job = store.job(cls.kind, cls.id_for(request))
        with suppress(DamagedFileError):
            return cls.read(job).named_as(request) if job else None
        return None

    def named_as(self, request: RequestT) -> Self:
        """Under the names that an equivalent request uses, since the model or its data may have been renamed."""
        return replace(self, request=request)

    @classmethod
    def create(cls, store: Store, request: RequestT, name: str | None = None) -> Job:
        """The job that answers this request, made if there is none."""
        name = name or cls.id_for(request)
        job = store.job(cls.kind, name) or store.create(cls.kind, name, request)
        with suppress(DamagedFileError):
            stored = cls.read(job)
            if stored.request == request or not stored.status.resumable:
                return job
        job.write("config", request)  # It was damaged, or the files that it names have moved.
        return job


def kind_of(folder_name: str) -> type[StoredJob[Any, Any]]:
    module, _, name = KINDS[folder_name].partition(":")
    kind: type[StoredJob[Any, Any]] = getattr(import_module(module), name)
    return kind


def reopen_if_damaged(job: Job) -> None:
    """A finished job that has lost its result becomes one that can be run again."""
    if job.status().done and kind_of(job.kind).read(job).status.state == "damaged":
        with job.claimed():
            job.write("status", Status(state="interrupted"))

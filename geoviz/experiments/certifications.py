"""Certifications in the store. One is named after all that decides its result, so a repeated request finds it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from geoviz.data.dataset import Dataset, Split, evenly_spaced
from geoviz.experiments.library import ModelFile
from geoviz.experiments.requests import ModelOnData
from geoviz.settings import command_line
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import Steps
from geoviz.store import Job, Status, Store
from geoviz.store.files import read_json, write_json
from geoviz.store.store import content_key

CERTIFICATIONS = "certifications"
SIGMA_WITHOUT_NOISE_TRAINING = 0.25
_SAVE_SECONDS = 0.3
_SAVING_SHARE = 0.02  # of the time, at most: the tally of 10,000 images is slow to write


class CertifyRequest(ModelOnData):
    data_title: str
    test_size: int
    images: int
    settings: CertifySettings

    @classmethod
    def of(cls, model: ModelFile, data: Dataset, limit: int | None, settings: CertifySettings) -> "CertifyRequest":
        return cls(
            model=model.name,
            model_digest=model.digest(),
            data=data.name,
            data_title=data.title,
            data_fingerprint=data.test.fingerprint,
            test_size=len(data.test),
            images=len(evenly_spaced(len(data.test), limit)),
            settings=settings,
        )

    @property
    def key(self) -> str:
        return content_key(self.model_dump(mode="json", exclude={"model", "data", "data_title"}))

    def command(self) -> str:
        options = self.settings.model_dump(exclude_defaults=True) | {"n": self.settings.n, "seed": self.settings.seed}
        return command_line("certify", self.model, data=self.data, limit=self.images, **options)


@dataclass(frozen=True)
class StoredCertification:
    """A request, and as much of its answer as the store has."""

    request: CertifyRequest
    job: Job | None = None
    status: Status | None = None
    certificate: Certificate | None = None

    @classmethod
    def read(cls, store: Store, request: CertifyRequest) -> "StoredCertification":
        if not (job := store.job(CERTIFICATIONS, request.key)):
            return cls(request)
        status, tally = job.status(), job.read("tally")
        return cls(request, job, status, Certificate(request.settings, Tally.from_json(tally)) if tally else None)

    def tsv(self) -> str:
        assert self.certificate
        return self.certificate.tsv(evenly_spaced(self.request.test_size, self.request.images).tolist())

    def summary(self) -> dict[str, Any]:
        assert self.certificate
        request = self.request
        return {
            "model": request.model,
            "data": request.data,
            **self.certificate.summary(),
            "command": request.command(),
        }


def certification_job(store: Store, request: CertifyRequest) -> Job:
    return store.job_for(CERTIFICATIONS, request.key, request)


def work(store: Store, job: Job, device: str) -> Steps[Status]:
    request = CertifyRequest(**job.config())
    model, data = request.opened(store, device)
    yield from tallied(model, data.test.limited(request.images), request.settings, job.folder / "tally.json")
    return Status(state="finished")


def tallied(model: nn.Module, test: Split, settings: CertifySettings, path: Path) -> Steps[Certificate]:
    """Certify, going on from the tally in this file and keeping it up to date."""
    tally = Tally.from_json(read_json(path)) if path.is_file() else None
    certification = Certification(model, test.stored, test.labels, settings, tally=tally)

    def save() -> float:
        """Returns when the next save is due."""
        started = time.monotonic()
        write_json(path, certification.tally.to_json())
        return started + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)

    due, first_round = time.monotonic() + _SAVE_SECONDS, True
    try:
        for progress in certification.steps():
            first_table = first_round and bool(certification.tally.draws.all())
            first_round &= not first_table
            if first_table or time.monotonic() > due:
                due = save()
            yield progress
    except GeneratorExit:  # Cancelled between two steps, where the tally is whole.
        save()
        raise
    save()
    return Certificate.of(settings, certification.tally)

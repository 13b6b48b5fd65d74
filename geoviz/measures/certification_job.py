"""Certifications in the store. One is named after all that decides its result, so a repeated request finds it."""

import time
from functools import cached_property
from typing import Any

from pydantic import ConfigDict

from geoviz.data.dataset import evenly_spaced
from geoviz.jobs.protocol import StoredJob
from geoviz.library.opening import Subject
from geoviz.measures.agreement import as_agreement
from geoviz.measures.requests import NAMES, SubjectRequest
from geoviz.settings import command_line
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import Steps
from geoviz.store import Status, Store
from geoviz.store.files import Result, content_key

VERSION = 1  # Raise it whenever the same settings would cast other votes.
_SAVE_SECONDS = 0.3
_SAVING_SHARE = 0.02  # of the time, at most: the tally of 10,000 images is slow to write


class CertifyRequest(SubjectRequest):
    test_size: int
    images: int
    settings: CertifySettings

    @classmethod
    def of(cls, subject: Subject, limit: int | None, settings: CertifySettings) -> "CertifyRequest":
        test_size = len(subject.data.test)
        images = len(evenly_spaced(test_size, limit))
        return cls(**cls.fields_for(subject), test_size=test_size, images=images, settings=settings)

    def command(self) -> str:
        options = self.settings.model_dump(exclude_defaults=True) | {"n": self.settings.n, "seed": self.settings.seed}
        return command_line("certify", self.model, data=self.data, limit=self.images, **options)


class StoredTally(Result):
    """The fields of a `Tally`, which checks them itself."""

    model_config = ConfigDict(extra="allow")


class StoredCertification(StoredJob[CertifyRequest, StoredTally]):
    kind = "certifications"
    request_type = CertifyRequest
    result_type = StoredTally
    result_name = "tally"

    @classmethod
    def id_for(cls, request: CertifyRequest) -> str:
        deciding = request.model_dump(mode="json", exclude=NAMES)
        return content_key(deciding) if VERSION == 1 else content_key(deciding, VERSION)

    @cached_property
    def certificate(self) -> Certificate | None:
        """As far as it has come; None if nothing whole has been stored."""
        try:
            tally = Tally.from_json(self.result.model_extra or {}) if self.result else None
        except (KeyError, ValueError, TypeError):
            return None
        return Certificate(self.request.settings, tally) if tally and len(tally.labels) == self.request.images else None

    def is_complete(self, result: StoredTally) -> bool:
        return self.certificate is not None and self.certificate.finished

    def tsv(self) -> str:
        assert self.certificate
        return self.certificate.tsv(evenly_spaced(self.request.test_size, self.request.images).tolist())

    def summary(self) -> dict[str, Any]:
        assert self.certificate
        request = self.request
        names = {"model": request.model, "data": request.data, "notes": list(request.notes)}
        figures = self.certificate.summary()
        if not request.labelled:
            figures = as_agreement(figures)
        return names | figures | {"command": request.command()}

    def work(self, store: Store, device: str) -> Steps[Status]:
        subject = yield from self.request.open(store, device)
        return (yield from self.certify(subject))

    def certify(self, subject: Subject) -> Steps[Status]:
        """For a caller that has opened the model and its data already."""
        test = subject.data.test.limited(self.request.images)
        # Read again, since another process may have gone on with it while this one waited.
        so_far = self.read(self.job).certificate
        tally = so_far.tally if so_far else None
        certification = Certification(subject.model, test.stored, test.labels, self.request.settings, tally=tally)

        def save() -> float:
            """Returns when the next save is due."""
            started = time.monotonic()
            self.job.write("tally", StoredTally(**certification.tally.to_json()))
            return started + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)

        due = time.monotonic() + _SAVE_SECONDS
        has_table = False
        try:
            for progress in certification.steps():
                is_first_table = not has_table and bool(certification.tally.draws.all())
                has_table = has_table or is_first_table
                if is_first_table or time.monotonic() > due:
                    due = save()
                yield progress
        except GeneratorExit:  # Cancelled between two steps, where the tally is whole.
            save()
            raise
        save()
        return Status(state="finished")

"""Each example's smoothed answer and certified radius. The draws are a job of their own, so they can be resumed."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from geoviz.data.dataset import Split
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.opening import Subject
from geoviz.measures.certification_job import VERSION, CertifyRequest, StoredCertification
from geoviz.measures.defaults import default_sigma, takes_photographs, tolerated_sigma
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import Steps
from geoviz.store import Job, Store
from geoviz.store.files import content_key, replace_patiently
from geoviz.training.estimate import VOTE_COST

AVERAGE_RADIUS, RADIUS = "ACR", "ℓ2 radius"
_BRIEF_DRAWS = 72, 6  # n proves up to 1.33σ.
_DRAWS_FOR_A_RADIUS = 0.025  # of n, under early stopping


class Certify(CertifySettings, Measure):
    kind = "certify"
    version = VERSION
    repeatable = True
    stage = "Certifying"
    report_share = 3

    sigma: float = Field(0, ge=0, le=1e6)  # 0: the model's own
    limit: int = Field(500, ge=1)

    @model_validator(mode="after")
    def _can_certify(self) -> Self:
        """`at_sigma` checks that, once σ is known."""
        return self

    def at_sigma(self, sigma: float) -> CertifySettings:
        return CertifySettings(**self.model_dump(exclude={"limit"}) | {"sigma": sigma})

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        model = budget.subject.model
        sigma = budget.sigma or model.card.sigma
        if not sigma:
            tried = budget.subject.data.train.limited(16 if takes_photographs(model) else 32)
            sigma = tolerated_sigma(model, tried)
        if budget.thorough:
            limit = budget.limit(budget.examples)
            return [(cls(sigma=sigma, n=10_000, n0=50, seed=budget.seed, limit=limit), budget.few)]
        if budget.brief:
            n, n0 = _BRIEF_DRAWS
        else:
            n, n0 = max(200, min(1000, 100 * (budget.examples // 25))), 50
        limit = budget.limit(max(100, budget.examples) if budget.brief else 100)
        return [(cls(sigma=sigma, n=n, n0=n0, seed=budget.seed, limit=limit), budget.few)]

    def with_defaults(self, subject: Subject) -> Self:
        return self.model_copy(update={"sigma": self.sigma or default_sigma(subject.model.card)})

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        if subject.digest is None:
            certification = Certification(subject.model, test.stored, test.labels, self.at_sigma(self.sigma))
            certificate = yield from certification.steps()
        else:
            certificate = yield from self._stored_certificate(store, subject)
        return certificate_rows(certificate, test)

    def _stored_certificate(self, store: Store, subject: Subject) -> Steps[Certificate]:
        """The same job that `geoviz certify` and the Certify page would ask for."""
        test = self.examples(subject)
        if subject.unlimited and subject.unlimited.data.test.limited(len(test)).fingerprint == test.fingerprint:
            subject = subject.unlimited
        job = StoredCertification.create(store, CertifyRequest.of(subject, len(test), self.at_sigma(self.sigma)))
        self._adopt_older_tally(store, subject, job)
        yield from run_job(store, job, work=lambda: StoredCertification.read(job).certify(subject), wait=True)
        certificate = StoredCertification.read(job).certificate
        if not (certificate and certificate.finished):
            raise UserError("Its certification was stopped. Ask again to go on with it.")
        return certificate

    def _adopt_older_tally(self, store: Store, subject: Subject, job: Job) -> None:
        """The sweeps of geoviz 0.1 kept their draws apart, where no command found them."""
        settings = self.at_sigma(self.sigma).model_dump(mode="json")
        key = content_key((subject.digest, subject.data.test.fingerprint), (settings, self.limit))
        older = store.root / "results" / f"tally-{key}.json"
        if older.is_file() and not (job.folder / "tally.json").exists():
            replace_patiently(older, job.folder / "tally.json")

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        found = {}
        for radius in self.table_radii():
            if radius <= self.largest_radius:
                found[f"r = {radius:g}"] = Statistic.of_hits(is_certified(measurement, radius), RADIUS, radius)
        if (average := measurement.details["summary"]["average_radius"]) is not None:
            found[AVERAGE_RADIUS] = Statistic(value=average, examples=len(measurement), is_share=False)
        return found

    def training_passes(self) -> float:
        share_of_n = min(1, _DRAWS_FOR_A_RADIUS * len(self.radii)) if self.radii else 1
        return VOTE_COST * self.limit * (self.n0 + self.n * share_of_n)


def certificate_rows(certificate: Certificate, examples: Split) -> Measurement:
    columns = {"label": certificate.labels, "answer": certificate.predictions, "radius": certificate.radii}
    return Measurement.of(examples.example_names(), columns, summary=certificate.summary())


def is_certified(measurement: Measurement, radius: float) -> NDArray[np.bool_]:
    """Whether each example is right, and proved to stay so within this radius."""
    return measurement.is_right("answer") & (measurement.column("radius") >= radius)

"""Comparisons in the store. One is named after all that decides it, so a repeated request finds it."""

from collections.abc import Sequence

from geoviz.jobs.protocol import StoredJob
from geoviz.library.opening import Subject
from geoviz.measures.kinds import KINDS
from geoviz.measures.requests import NAMES, SubjectRequest
from geoviz.reports.common_ground import planned
from geoviz.reports.comparing import compare
from geoviz.reports.comparison import Comparison
from geoviz.reports.settings import CompareSettings
from geoviz.settings import Record, command_line
from geoviz.steps import Progress, Steps
from geoviz.store import Status, Store
from geoviz.store.files import content_key

_KINDS_USED = ("accuracy", "damage", "attack_curve", "certify")


class CompareRequest(Record):
    subjects: tuple[SubjectRequest, ...]
    class_names: tuple[tuple[str, ...], ...]
    settings: CompareSettings
    radii: tuple[float, ...] = ()  # besides the usual ones

    @classmethod
    def of(
        cls, subjects: Sequence[Subject], settings: CompareSettings, radii: Sequence[float] = ()
    ) -> "CompareRequest":
        return cls(
            subjects=[SubjectRequest(**SubjectRequest.fields_for(subject)) for subject in subjects],
            class_names=[subject.data.class_names for subject in subjects],
            settings=settings,
            radii=sorted(set(radii)),
        )

    def command(self) -> str:
        models = (subject.model for subject in self.subjects)
        options = self.settings.model_dump(exclude_defaults=True)
        return command_line("compare", *models, data=self.subjects[0].data, **options)


class StoredComparison(StoredJob[CompareRequest, Comparison]):
    kind = "comparisons"
    request_type = CompareRequest
    result_type = Comparison
    result_name = "comparison"

    @classmethod
    def id_for(cls, request: CompareRequest) -> str:
        versions = {kind.kind: kind.version for kind in KINDS if kind.kind in _KINDS_USED}
        return content_key(request.model_dump(mode="json", exclude={"subjects": {"__all__": NAMES}}), versions)

    @property
    def comparison(self) -> Comparison | None:
        """Under the request's names, since a model or the data may have been renamed."""
        if self.result is None:
            return None
        subjects = self.request.subjects
        models = [
            model.model_copy(update={"name": subject.model})
            for model, subject in zip(self.result.models, subjects, strict=True)
        ]
        names = {"models": models, "data": subjects[0].data, "data_title": subjects[0].data_title}
        return self.result.model_copy(update=names)

    def is_complete(self, result: Comparison) -> bool:
        return result.finished

    def work(self, store: Store, device: str) -> Steps[Status]:
        subjects = []
        for request in self.request.subjects:
            yield Progress(stage="Opening the models", fraction=0)
            subjects.append((yield from request.open(store, device)))
        return (yield from self.compare(store, subjects))

    def compare(self, store: Store, subjects: Sequence[Subject]) -> Steps[Status]:
        """For a caller that has opened the models and their data already."""

        def keep(comparison: Comparison) -> None:
            self.job.write(self.result_name, comparison)

        subjects, measures = planned(subjects, self.request.settings)
        keep((yield from compare(store, subjects, measures, radii=self.request.radii, keep=keep)))
        return Status(state="finished")

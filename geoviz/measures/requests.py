"""What every stored request about a model and its test examples holds."""

from typing import Any

from pydantic import Field

from geoviz.errors import UserError
from geoviz.library.model_files import find_by_digest
from geoviz.library.opening import Subject, open_subject
from geoviz.settings import Record
from geoviz.steps import Steps
from geoviz.store import Store

# Fields that say what things are called. They decide no figure, so no key includes them.
NAMES = {"model", "data", "data_title", "notes"}


class SubjectRequest(Record):
    model: str
    model_digest: str
    data: str
    data_title: str = ""
    data_fingerprint: str
    notes: tuple[str, ...] = ()
    # Left out of a dump if true, because stored jobs are named after dumps that lack it.
    labelled: bool = Field(True, exclude_if=lambda labelled: labelled)

    @staticmethod
    def fields_for(subject: Subject) -> dict[str, Any]:
        return {
            "model": subject.name,
            "model_digest": subject.digest,
            "data": subject.data.name,
            "data_title": subject.data.title,
            "data_fingerprint": subject.data.test.fingerprint,
            "notes": subject.data.notes,
            "labelled": subject.data.labelled,
        }

    def open(self, store: Store, device: str) -> Steps[Subject]:
        """The model and its data, provided that they are still what was asked about."""
        file = find_by_digest(store, self.model, self.model_digest)
        subject = yield from open_subject(store, file, self.data, device=device)
        if (subject.digest, subject.data.test.fingerprint) != (self.model_digest, self.data_fingerprint):
            raise UserError(f"{self.model} or its data changed after this was asked for. Ask again.")
        return subject

"""Models that a sweep takes as they are: to measure them, or to train on from them."""

from typing import Any

from pydantic import Field, model_validator

from geoviz.checkpoints.findings import Hints
from geoviz.data.dataset import Dataset
from geoviz.library.opening import Subject, open_subject
from geoviz.steps import Steps
from geoviz.store import Store


class GivenModel(Hints):
    """With any facts that are declared about it. Like all hints, they can't name code."""

    source: str = Field(min_length=1, description="A MODEL, as the commands take it.")
    name: str = Field("", description="Its row's title; by default its source.")
    controls: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _one_control_or_several(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"controls": (given["controls"],)} if isinstance(given.get("controls"), str) else given

    def open(self, store: Store, data: Dataset, device: str = "auto") -> Steps[Subject]:
        hints = Hints(**self.model_dump(include=set(Hints.model_fields)))
        return open_subject(store, self.source, data, hints=hints, device=device)

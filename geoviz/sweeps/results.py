"""What a sweep has found."""

from pydantic import Field

from geoviz.measures.measurement import Statistic
from geoviz.models.facts import Fact, Source
from geoviz.settings import Record
from geoviz.store.files import Result
from geoviz.sweeps.plan import Value
from geoviz.training.records import DIVERGED


class TrialResult(Record):
    row: dict[str, Value]
    seed: int
    run: str = ""
    measures: dict[str, Statistic] = Field(default_factory=dict)
    training_seconds: float = 0
    note: str = ""  # the run's closing message
    error: str = ""
    sources: dict[Fact, Source] = Field(default_factory=dict)  # of a given model's facts

    @property
    def diverged(self) -> bool:
        """Its figures are then those of the last good epoch."""
        return self.note.startswith(DIVERGED)

    @property
    def guessed(self) -> list[Fact]:
        return [fact for fact, source in self.sources.items() if source == "guessed"]


class Results(Result):
    trials: dict[str, TrialResult] = Field(default_factory=dict)  # by `Trial.key`

"""A kind of measurement: its settings, how it is computed and stored, and what reports and sweeps show of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from geoviz.data.dataset import Split
from geoviz.library.opening import Subject
from geoviz.measures.defaults import works_on_large_inputs
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.settings import Settings
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import content_key


def is_brief(subject: Subject, thorough: bool) -> bool:
    """Whether each pass is so dear that a report's attacks and certificates do the least that decides its verdict."""
    return works_on_large_inputs(subject.model) and not thorough


@dataclass(frozen=True)
class ReportBudget:
    """What a report can afford on one model. It follows the model's size, never the clock, so reports repeat."""

    subject: Subject
    cheap_examples: int | None  # for one pass over each; None for all
    examples: int  # for attacks and whatever else takes many passes
    thorough: bool
    seed: int
    every_image: bool = False  # whether no kind may take fewer than `subject` has
    sigma: float | None = None  # of the certificates, where it has been chosen already

    @property
    def brief(self) -> bool:
        return is_brief(self.subject, self.thorough)

    @property
    def few(self) -> Subject:
        return self.subject if self.every_image else self.subject.limited(self.examples)

    def limit(self, usual: int) -> int:
        """For a kind that takes at most the `usual` number of examples."""
        return len(self.subject.data.test) if self.every_image else usual


class Measure(Settings, ABC):
    """A subclass's fields are the keys of its table in a sweep file. List it in `kinds.py`."""

    kind: ClassVar[str]  # the name of that table
    version: ClassVar[int] = 1  # Raise it whenever the same settings would give other rows.
    repeatable: ClassVar[bool] = False  # whether a sweep may ask for it several times
    stage: ClassVar[str] = "Measuring"  # shown while a report computes it
    report_share: ClassVar[float] = 1  # of a report's time, relative to the other kinds

    @abstractmethod
    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]: ...

    @abstractmethod
    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        """By the title that each has in a table."""

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        """What a report measures of this kind, and on which examples."""
        return [(cls(), budget.few)]

    def with_defaults(self, subject: Subject) -> Self:
        """With the settings filled in whose defaults depend on the model or the data."""
        return self

    def examples(self, subject: Subject) -> Split:
        """The test examples that it measures: a kind with a `limit` takes that many, evenly spaced."""
        return subject.data.test.limited(getattr(self, "limit", None))

    def other_inputs(self, subject: Subject) -> object:
        """Whatever else decides the rows, besides the settings, the weights and the examples."""
        return None

    def has_all_columns(self, measurement: Measurement) -> bool:
        """False for one that was stored before a column was added, which is then measured again."""
        return True

    def training_passes(self) -> float:
        """Its cost, roughly, as a number of training examples."""
        return 0

    def key(self, subject: Subject) -> str:
        examples = self.examples(subject)
        settings = self.model_dump(mode="json", exclude={"name", "limit"})
        inputs = (subject.digest, examples.fingerprint, examples.example_names().tolist(), self.other_inputs(subject))
        return f"{self.kind}-{content_key(self.version, settings, inputs)}"


def measured(store: Store, subject: Subject, measure: Measure) -> Steps[Measurement]:
    """Computed once for these weights, examples and settings, whichever report, sweep or command asks."""
    measure = measure.with_defaults(subject)
    compute = partial(measure.compute, store, subject)
    if subject.digest is None:
        return (yield from compute())
    name = f"{measure.key(subject)}.json"
    measurement = yield from store.cached("measurements", name, Measurement, compute)
    if not measure.has_all_columns(measurement):
        measurement = yield from compute()
        measurement.write(store.root / "measurements" / name)
    return measurement

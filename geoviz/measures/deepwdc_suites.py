"""Whether each example stays right under DeepWDC's perturbations, and the accuracy on CIFAR-10-C."""

from typing import Self

from pydantic import Field

from geoviz.data import cifar10c
from geoviz.evaluation.benchmark_accuracy import cifar10c_accuracies, perturbed_hits
from geoviz.evaluation.deepwdc_suites import suite_for
from geoviz.evaluation.settings import SuiteName
from geoviz.library.opening import Subject
from geoviz.measures.measure import Measure, ReportBudget
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.paths import data_folder
from geoviz.steps import Progress, Steps
from geoviz.store import Store


class Perturbed(Measure):
    kind = "perturbed"

    suites: tuple[SuiteName, ...] = ()  # A sweep takes the one that a run was trained under if none is given.
    cifar10c: bool = False
    limit: int = Field(10_000, ge=1)
    # Left out of a dump at their defaults, because stored sweeps are named after dumps that lack them.
    severity: float = Field(1.0, ge=0, le=2, exclude_if=lambda severity: severity == 1)
    seed: int = Field(0, ge=0, exclude_if=lambda seed: seed == 0)
    name: str = Field("", exclude_if=lambda name: not name)  # of a single suite's column in a sweep

    @classmethod
    def for_report(cls, budget: ReportBudget) -> list[tuple[Self, Subject]]:
        return []  # A report has everyday damage.

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        columns = {}
        for number, name in enumerate(self.suites):
            yield Progress(stage="Perturbing", fraction=number / len(self.suites))
            if suite := suite_for(name, subject.data.spec):
                columns[str(name)] = perturbed_hits(subject.model, test, suite.at(self.severity), self.seed).long()
        details = {}
        if self.cifar10c:
            accuracies = yield from cifar10c_accuracies(subject.model, data_folder() / cifar10c.FOLDER, self.limit)
            details["cifar10c"] = cifar10c.benchmark_mean(accuracies)
        return Measurement.of(test.example_names(), columns, **details)

    def other_inputs(self, subject: Subject) -> object:
        return self.limit if self.cifar10c else None

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        found = {}
        for suite in measurement.columns:
            title = self.name if self.name and len(self.suites) == 1 else suite
            found[title] = Statistic.of_hits(measurement.column(suite) == 1)
        if self.cifar10c:
            found[cifar10c.FOLDER] = Statistic(value=measurement.details["cifar10c"], examples=len(measurement))
        return found

"""A report image by image: its measurements' rows, joined by the examples' names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from geoviz.evaluation.attacks.settings import Norm
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack_curve import AttackCurves
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import SEVERITIES, Damage
from geoviz.measures.measure import Measure, ReportBudget, measured
from geoviz.measures.measurement import Measurement
from geoviz.reports.gate import Measured
from geoviz.reports.inspection import budget_for
from geoviz.reports.report import Report
from geoviz.steps import Steps
from geoviz.store import Store

_KINDS: tuple[type[Measure], ...] = (Accuracy, Damage, AttackCurves, Certify)


@dataclass
class ImageRow:
    """Damage, attacks and certificates are measured on a sample, so most rows may lack them."""

    name: str
    position: int  # in the test set
    label: int
    answer: int  # -1 for NaN
    confidence: float | None  # the answer's probability
    margin: float | None  # the label's log-probability less the best other one
    smallest_attack: dict[Norm, float] = field(default_factory=dict)  # 0 if it is wrong, and infinite if none was found
    broken_by: dict[str, int] | None = None  # the least severity of each kind that takes a right answer, mildest first
    smoothed_answer: int | None = None  # -1 for an abstention
    radius: float | None = None

    @property
    def is_right(self) -> bool:
        return self.answer == self.label

    @property
    def first_damage(self) -> tuple[str, int] | None:
        return next(iter(self.broken_by.items()), None) if self.broken_by else None


def measures_with_rows(budget: ReportBudget) -> list[tuple[Measure, Subject]]:
    """Those of a report that have a row for each image."""
    return [wanted for kind in _KINDS for wanted in kind.for_report(budget)]


def tables_of(store: Store, subject: Subject, report: Report) -> Steps[list[Measured]]:
    """The measurements that a finished report was made from, read from the store again."""
    assert report.smoothed and report.clean
    budget = budget_for(subject, report.settings)
    # A stored report may have taken more examples than a new one would.
    budget = replace(
        budget,
        sigma=report.smoothed.sigma,
        examples=max(budget.examples, report.attacks[0].images),
        cheap_examples=budget.cheap_examples and max(budget.cheap_examples, report.clean.images),
    )
    tables = []
    for measure, examples in measures_with_rows(budget):
        tables.append(Measured(measure, (yield from measured(store, examples, measure))))
    classified = set(tables[0].measurement.examples)
    if not all(classified.issuperset(table.measurement.examples) for table in tables):
        # Of a large set, the attacked sample is not a part of the classified one.
        tables.append(Measured(Accuracy(), (yield from measured(store, budget.few, Accuracy()))))
    return tables


def image_rows(subject: Subject, tables: Sequence[Measured]) -> list[ImageRow]:
    """In the order of the test set."""
    positions = {str(name): position for position, name in enumerate(subject.data.test.example_names())}
    rows: dict[str, ImageRow] = {}
    for measure, table in tables:
        if isinstance(measure, Accuracy):
            columns = (table.columns[name] for name in ("label", "answer", "confidence", "margin"))
            for name, *cells in zip(table.examples, *columns, strict=True):
                rows[name] = ImageRow(name, positions[name], *cells)
    for measure, table in tables:
        if not isinstance(measure, Accuracy):
            for place, name in enumerate(table.examples):
                _add(rows[name], measure, table, place)
    return sorted(rows.values(), key=lambda row: row.position)


def _add(row: ImageRow, measure: Measure, table: Measurement, place: int) -> None:
    match measure:
        case AttackCurves():
            size = table.columns["smallest attack"][place]
            row.smallest_attack[measure.norm] = math.inf if size is None else size
        case Damage():
            row.broken_by = _broken_by(table, place) if row.is_right else {}
        case Certify():
            row.smoothed_answer = int(table.columns["answer"][place] or 0)
            row.radius = table.columns["radius"][place]


def _broken_by(table: Measurement, place: int) -> dict[str, int]:
    """Of kinds that break it at the same severity, the one that does so at the most severities comes first."""
    label = table.columns["label"][place]
    breaking = {}
    for kind in table.details["kinds"]:
        if severities := [each for each in SEVERITIES if table.columns[f"{kind} {each}"][place] != label]:
            breaking[kind] = severities
    mildest_first = sorted(breaking, key=lambda kind: (breaking[kind][0], -len(breaking[kind])))
    return {kind: breaking[kind][0] for kind in mildest_first}

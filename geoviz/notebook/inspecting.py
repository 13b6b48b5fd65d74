"""`geoviz.inspect`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from geoviz.data.image_transform import ImageTransform
from geoviz.library.in_memory import subject_of
from geoviz.library.opening import Subject
from geoviz.measures.scratch import store_for
from geoviz.notebook.display import notebook_html, paragraph
from geoviz.reports import inspection
from geoviz.reports.per_image import ImageRow, image_rows, tables_of
from geoviz.reports.report import Report
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish, with_a_bar
from geoviz.views.failures import failure_sections
from geoviz.views.model_facts import guessed_text
from geoviz.views.per_image import report_table
from geoviz.views.report_html import html_report
from geoviz.views.report_json import summary
from geoviz.views.scorecard import scorecard, scorecard_html
from geoviz.views.section import Section
from geoviz.views.table import Cell
from geoviz.views.verdict import headline, verdict


@dataclass(frozen=True, repr=False)
class InspectResult:
    report: Report
    per_image: list[dict[str, Cell]]  # the rows of `--per-image`
    _weakest: list[Section]

    @classmethod
    def of(cls, report: Report, subject: Subject, images: list[ImageRow]) -> "InspectResult":
        table = report_table(images, subject.data)
        rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
        return cls(report, rows, failure_sections(images, subject.data, report))

    @property
    def clean_accuracy(self) -> float | None:
        """None without labels."""
        return self.report.clean.accuracy if self.report.clean and self.report.labelled else None

    @property
    def guessed(self) -> list[str]:
        return list(self.report.card.guessed)

    def summary(self) -> dict[str, Any]:
        """What `geoviz inspect --json` prints."""
        return summary(self.report, None)

    def html(self) -> str:
        return html_report(self.report, None, "", self._weakest)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As one HTML file."""
        Path(path).write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._heading, *verdict(self.report), guessed_text(self.report.card)]))

    def _repr_html_(self) -> str:
        parts = [paragraph(self._heading, strong=True), scorecard_html(scorecard(self.report))]
        parts += [paragraph(note) for note in (guessed_text(self.report.card), *self.report.notes) if note]
        return notebook_html("".join(parts), self.html())

    @property
    def _heading(self) -> str:
        return f"{self.report.model} on {self.report.data_title}. {headline(self.report)}".strip()


def inspect(
    model: nn.Module | str | os.PathLike[str],
    data: Any = None,
    *,
    name: str | None = None,
    transform: ImageTransform | None = None,
    device: str | torch.device | None = None,
    **settings: Any,
) -> InspectResult:
    """The robustness report on a module, a file, a stored id or a hub model. Nothing is stored or changed.

    `data` is a name, a path, the result of `load_dataset`, a pair (images, labels), or a PyTorch data set or loader.
    `settings` are limit, thorough, every_image and seed, and the model's facts as `load_model` takes them; for a
    module those are mean, std and class_names, and `transform` says how photographs are resized for it.
    """
    checked = InspectSettings(**{key: settings.pop(key) for key in InspectSettings.model_fields if key in settings})
    with torch.inference_mode(False):
        opened = subject_of(model, data, name=name, transform=transform, device=device, **settings)
        with store_for(opened) as (store, subject):
            report = with_a_bar(inspection.inspect(store, subject, checked))
            return InspectResult.of(report, subject, image_rows(subject, finish(tables_of(store, subject, report))))

"""`geoviz.compare`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError
from geoviz.library.in_memory import read_data, subject_of
from geoviz.library.opening import Subject
from geoviz.models.classifier import Classifier
from geoviz.notebook.display import notebook_html, paragraph, table_html
from geoviz.reports import comparing
from geoviz.reports.common_ground import planned
from geoviz.reports.comparison import Comparison, Difference
from geoviz.reports.settings import CompareSettings, check_model_count
from geoviz.steps import with_a_bar
from geoviz.store import Store
from geoviz.views.comparison_outputs import comparison_summary, html_comparison, main_table
from geoviz.views.comparison_words import comparison_notes, conclusion
from geoviz.wording import naming

Model = nn.Module | str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class CompareResult:
    comparison: Comparison

    @property
    def conclusion(self) -> str:
        return conclusion(self.comparison)

    def difference(self, figure: str, model: int = 1) -> Difference:
        """Of a figure such as "robust_accuracy@linf": that of the model at this place, less the first's."""
        name, _, pick = figure.partition("@")
        metric = self.comparison.metric(name, pick)
        if metric is None:
            known = (f"{each.name}@{each.pick}".removesuffix("@") for each in self.comparison.metrics)
            raise UserError(f"There is no figure '{figure}' here. Choose from: {', '.join(known)}.")
        if not 1 <= model <= len(metric.differences):
            raise UserError(f"The later models are numbered 1 to {len(metric.differences)}, not {model}.")
        return metric.differences[model - 1]

    def summary(self) -> dict[str, Any]:
        """What `geoviz compare --json` prints."""
        return comparison_summary(self.comparison)

    def html(self) -> str:
        return html_comparison(self.comparison, "")

    def save(self, path: str | os.PathLike[str]) -> None:
        """As one HTML file."""
        Path(path).write_text(self.html(), encoding="utf-8")

    def __repr__(self) -> str:
        table = main_table(self.comparison)
        rows = [table.columns, *table.text_rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self.conclusion])

    def _repr_html_(self) -> str:
        parts = [paragraph(self.conclusion, strong=True), table_html(main_table(self.comparison))]
        parts += map(paragraph, comparison_notes(self.comparison))
        return notebook_html("".join(parts), self.html())


def compare(
    models: Sequence[Model] | Mapping[str, Model],
    data: Any = None,
    *,
    transform: ImageTransform | Sequence[ImageTransform | None] | None = None,
    strict: bool = False,
    device: str | torch.device | None = None,
    **settings: Any,
) -> CompareResult:
    """Every later model against the first, on the same examples. A dict names them. Nothing is stored or changed.

    `data` is as for `inspect`, and `settings` are the options of `geoviz compare`. `transform` says how photographs
    are resized for your own modules: one for all of them, or a list with an entry for each model.
    """
    checked = CompareSettings(**settings)
    if isinstance(models, str) or not isinstance(models, Sequence | Mapping):
        raise UserError("Pass the models as a list or a dict, with the baseline first: compare([old, new], data).")
    check_model_count(len(models))
    names = [str(name) for name in models] if isinstance(models, Mapping) else [None] * len(models)
    listed = list(models.values() if isinstance(models, Mapping) else models)
    with torch.inference_mode(False):
        data = read_data(data)  # once, since a loader may shuffle
        subjects: list[Subject] = []
        for name, model, own in zip(names, listed, _transforms(transform, listed), strict=True):
            try:
                subjects.append(subject_of(model, data, name=name, transform=own, strict=strict, device=device))
            except UserError as error:
                raise UserError(naming([name or f"Model {len(subjects) + 1}"], str(error))) from None
            data = data or read_data(subjects[0].data.name)
        return CompareResult(with_a_bar(comparing.compare(Store.default(), *planned(subjects, checked))))


def _transforms(
    transform: ImageTransform | Sequence[ImageTransform | None] | None, models: list[Model]
) -> Sequence[ImageTransform | None]:
    if not isinstance(transform, Sequence):
        is_own = [isinstance(model, nn.Module) and not isinstance(model, Classifier) for model in models]
        return [transform if own else None for own in is_own]
    if len(transform) != len(models):
        raise UserError(f"There are {len(models)} models and {len(transform)} transforms. Give one each, or None.")
    return transform

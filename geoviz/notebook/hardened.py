"""`geoviz.harden`, and what it returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.errors import UserError, without_flags
from geoviz.library.in_memory import subject_of
from geoviz.library.model_files import find_model
from geoviz.library.original_keys import original_file, under_original_keys
from geoviz.models.adapter import Adapter
from geoviz.models.classifier import Classifier
from geoviz.notebook.display import notebook_html, paragraph, table_html
from geoviz.reports.hardening import HALVING_LINE, Hardening
from geoviz.reports.hardening_job import harden_in_memory
from geoviz.reports.settings import HardenSettings
from geoviz.steps import with_a_bar
from geoviz.store import Store
from geoviz.store.files import write_tensors
from geoviz.views.comparison_outputs import html_comparison, main_table
from geoviz.views.hardening import (
    before_against_after,
    clean_cost_text,
    hardening_notes,
    hardening_summary,
    loading_text,
    outcome_text,
    training_text,
)


@dataclass(frozen=True, eq=False, repr=False)
class Hardened:
    model: Classifier  # from raw pixels to logits, with any halving inside
    result: Hardening
    _original: Classifier
    _source: str | None  # the original's name or path, if it had one

    @property
    def line_to_add(self) -> str | None:
        """What `state_dict()` needs before the network, if anything."""
        return HALVING_LINE if self.result.halved else None

    def state_dict(self) -> dict[str, Tensor]:
        """The new weights under the keys of the module or the file that was given."""
        core = self.model.core
        if self._source and self.model.is_imported:
            store = Store.default()
            return under_original_keys(
                original_file(store, find_model(store, self._source)), self._original, self.model
            )
        if isinstance(core, Adapter):
            return core.model.state_dict()
        if self.result.halved:
            raise UserError("For the original keys, pass the checkpoint's path to harden. Or use the result's `model`.")
        return self.model.state_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a geoviz model, which every command takes."""
        if self.model.core and not self.model.core_spec:
            raise UserError("No geoviz file can hold your own class. Save the result's state_dict() instead.")
        write_tensors(Path(path), *self.model.saved())

    def summary(self) -> dict[str, Any]:
        return hardening_summary(self.result)

    def _sentences(self) -> list[str]:
        assert self.result.comparison
        comparison = before_against_after(self.result.comparison)
        return [training_text(self.result), without_flags(outcome_text(comparison)), clean_cost_text(comparison)]

    def __repr__(self) -> str:
        return " ".join(self._sentences())

    def _repr_html_(self) -> str:
        assert self.result.comparison
        comparison = before_against_after(self.result.comparison)
        remarks = [loading_text(self.result), HALVING_LINE] if self.result.halved else []
        parts = [*map(paragraph, self._sentences()), table_html(main_table(comparison))]
        parts += map(paragraph, [*remarks, *hardening_notes(self.result)])
        return notebook_html("".join(parts), html_comparison(comparison, command=""))


def harden(model: nn.Module | str | os.PathLike[str], data: Any = None, **options: Any) -> Hardened:
    """Fine-tune a copy of the model, and measure it against the original. Nothing is stored.

    `options` are those of `geoviz harden`: against, sigma, eps, minutes, halve, limit and seed. The model, the data
    and any further options are as for `geoviz.inspect`.
    """
    settings = HardenSettings(**{name: options.pop(name) for name in HardenSettings.model_fields if name in options})
    with torch.inference_mode(False), torch.enable_grad():
        subject = subject_of(model, data, **options)
        hardened, result = with_a_bar(harden_in_memory(Store.default(), subject, settings))
    return Hardened(hardened, result, subject.model, None if isinstance(model, nn.Module) else os.fspath(model))

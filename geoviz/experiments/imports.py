"""Other people's checkpoints. Once recognised, one is stored as a model like any other."""

import os
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from geoviz.checkpoints.findings import Findings, Hints
from geoviz.checkpoints.reading import check_size, read_checkpoint
from geoviz.checkpoints.recognition import recognise
from geoviz.data.catalog import IMAGE_SETS, SAMPLE
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset, needs_download, own_files
from geoviz.errors import UserError
from geoviz.experiments.jobs import run_job
from geoviz.experiments.library import IMPORTS, MODEL_FILE, ModelFile, find_model
from geoviz.models.classifier import Classifier
from geoviz.paths import data_folder
from geoviz.settings import Record
from geoviz.steps import Steps, finish
from geoviz.store import Job, Status, Store
from geoviz.store.files import write_tensors, written_by_us
from geoviz.store.store import content_key

_LARGEST_FILE_TRIED = 300 * 2**20


class ImportRequest(Record):
    path: str
    digest: str
    data: list[str]  # the data sets to try
    data_fingerprint: str  # if the user named one
    hints: Hints

    @classmethod
    def of(cls, file: ModelFile, data: Dataset | None, hints: Hints) -> "ImportRequest":
        check_size(file.path)
        names, fingerprint = ([data.name], data.train.fingerprint) if data else (data_at_hand(), "")
        return cls(path=str(file.path), digest=file.digest(), data=names, data_fingerprint=fingerprint, hints=hints)

    @property
    def id(self) -> str:
        stem = re.sub(r"\W+", "-", Path(self.path).name.partition(".")[0]).strip("-")[:30] or "model"
        return f"{stem}-{content_key(self.model_dump(mode='json', exclude={'path'}))[:8]}"


@dataclass(frozen=True)
class Imported:
    job: Job
    request: ImportRequest
    status: Status
    findings: Findings | None

    @classmethod
    def read(cls, job: Job) -> "Imported":
        status, findings = job.status(), job.read("findings")
        return cls(job, ImportRequest(**job.config()), status, Findings(**findings) if findings else None)


def data_at_hand() -> list[str]:
    """Tiny ImageNet is too large to load on a guess."""
    named = [name for name in IMAGE_SETS if name != "tiny-imagenet" and not needs_download(name)]
    small = [name for name in own_files() if (data_folder() / name).stat().st_size < _LARGEST_FILE_TRIED]
    return [name for name in named if name != SAMPLE or "mnist" not in named] + small


def _loadable(names: list[str]) -> list[Dataset]:
    """One broken file in the data folder shouldn't stop the others from being tried."""
    found = []
    for name in names:
        with suppress(*[UserError] * (len(names) > 1)):
            found.append(load_dataset(name))
    return found


def import_job(store: Store, request: ImportRequest) -> Job:
    return store.job_for(IMPORTS, request.id, request)


def work(store: Store, job: Job, device: str) -> Steps[Status]:
    request = ImportRequest(**job.config())
    if ModelFile(request.path, path := Path(request.path)).digest() != request.digest:
        raise UserError(f"{path.name} changed after it was chosen. Choose it again.")
    model: Classifier | None
    if written_by_us(path):  # An upload may be one of our own.
        model, findings = ModelFile(request.path, path).load(), Findings(file_format="geoviz", tensors=[], weights=[])
    else:
        model, findings = yield from recognise(read_checkpoint(path), _loadable(request.data), request.hints)
    if model:
        write_tensors(job.folder / MODEL_FILE, *model.saved())
    job.write("findings", findings)
    return Status(state="finished")


def imported(store: Store, file: ModelFile, data: Dataset | None, hints: Hints) -> Steps[Imported]:
    """In this process, and once for each file."""
    job = import_job(store, ImportRequest.of(file, data, hints))
    yield from run_job(store, job)
    return Imported.read(job)


def recognised(
    path: Path, data: Dataset | None, hints: Hints, factory: nn.Module | None = None
) -> Steps[tuple[Classifier | None, Findings]]:
    """With nothing stored."""
    checkpoint = read_checkpoint(path)
    return (yield from recognise(checkpoint, [data] if data else _loadable(data_at_hand()), hints, factory))


def load_model(
    source: str | os.PathLike[str],
    data: str | Path | Dataset | None = None,
    *,
    store: Store | None = None,
    **hints: Any,
) -> Classifier:
    """A gallery model, a run's model or anybody's checkpoint, on the CPU and in eval mode.

    `data` gives labelled images with which to work out what a checkpoint leaves open; without it, the data sets at
    hand are tried. `hints` are the fields of `Hints`: mean, std, input_size, weights and choices.
    """
    file, given = find_model(store or Store.default(), source), Hints(**hints)
    if file.is_ours(given):
        return file.load()
    if data is not None and not isinstance(data, Dataset):
        # The sample's training digits are MNIST's own, and are plenty to work a network out.
        data = load_dataset(SAMPLE if data == "mnist" and needs_download("mnist") else data)
    model, findings = finish(recognised(file.path, data, given))
    if model is None:
        raise UserError(f"{file.path.name}: {findings.doubt}")
    if findings.tie:
        warnings.warn(f"{file.path.name}: {findings.tie_text()} The likelier was taken.", stacklevel=2)
    return model

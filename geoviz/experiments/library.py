"""Finding a model by its name: a gallery name, a run id or a file."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from geoviz.checkpoints.findings import Hints
from geoviz.data.catalog import SAMPLE
from geoviz.data.dataset import Dataset
from geoviz.data.loading import needs_download
from geoviz.errors import UserError, unknown
from geoviz.models.classifier import Classifier
from geoviz.store import Job, Store
from geoviz.store.files import read_tensors, written_by_us

RUNS, IMPORTS = "runs", "imports"
MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class ModelFile:
    name: str  # as the CLI takes it
    path: Path
    in_gallery: bool = False

    def is_ours(self, hints: Hints) -> bool:
        """False for somebody's checkpoint, which must be recognised before it can be loaded."""
        if (ours := written_by_us(self.path)) and hints != Hints():
            raise UserError(
                f"{self.name} is a geoviz model, which knows its own inputs. Leave out --mean and the like."
            )
        return ours

    def load(self) -> Classifier:
        tensors, header = read_tensors(self.path)
        try:
            return Classifier.restored(tensors, header)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None

    def digest(self) -> str:
        """Stands for the weights, so that results are found again whatever the model is called."""
        status = self.path.stat()
        return _digest(self.path, status.st_ino, status.st_ctime_ns, status.st_size)

    def own_data(self, model: Classifier) -> str:
        """Gallery models must work offline, so without full MNIST they are tested on its sample."""
        return SAMPLE if self.in_gallery and needs_download(model.card.data) else model.card.data


@lru_cache(maxsize=256)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def runs_with_models(store: Store) -> list[Job]:
    """The gallery's, then the user's runs and imports from the newest."""
    return [
        job
        for job in store.gallery_jobs(RUNS) + store.jobs(RUNS) + store.jobs(IMPORTS)
        if (job.folder / MODEL_FILE).is_file()
    ]


def find_model(store: Store, source: str | os.PathLike[str]) -> ModelFile:
    name = os.fspath(source)
    if job := store.job(RUNS, name) or store.job(IMPORTS, name):
        if not (job.folder / MODEL_FILE).is_file():
            raise UserError(f"{name} has no model: it is {job.status().state}. See the Train or Inspect page.")
        return ModelFile(name, job.folder / MODEL_FILE, store.in_gallery(job))
    path = Path(name).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    if path.is_file():
        return ModelFile(str(path.resolve()), path.resolve())
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no file {path}. Check the path, or name a run (see `geoviz runs`).")
    raise unknown("model", name, (job.id for job in runs_with_models(store)))


def fitted(model: Classifier, data: Dataset) -> Dataset:
    """The data as this model must be tested on it: in its class order, and without what it was trained on."""
    takes, classes = model.card.spec.shape, len(model.card.class_names)
    if takes != data.spec.shape or classes < len(data.class_names):
        raise UserError(
            f"The model takes inputs of shape {takes} and knows {classes} classes, but {data.title} has shape "
            f"{data.spec.shape} and {len(data.class_names)} classes. Choose data (--data) that fits it."
        )
    if data.undivided and model.card.split_from:
        if model.card.split_from == data.test.fingerprint:
            data = data.divided()
        elif model.card.data == data.name:
            raise UserError(
                f"{data.title} has changed since the model was trained on it, so its test images can't be told from "
                "its training images. Give new test data (--data), or train again."
            )
    return data.in_classes(model.card.class_names)

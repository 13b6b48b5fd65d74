"""Finding a model by its name: a gallery name, a run id or a file."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from geoviz.checkpoints.reading import external_weights
from geoviz.errors import UserError, unknown
from geoviz.models.classifier import Classifier
from geoviz.models.migration import changes_outputs
from geoviz.store import Job, Store
from geoviz.store.files import content_key, read_header, read_tensors

RUNS, IMPORTS = "runs", "imports"
MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class ModelFile:
    name: str  # as the CLI takes it
    path: Path
    in_gallery: bool = False
    in_store: bool = False

    @property
    def is_ours(self) -> bool:
        """False for somebody's checkpoint, which must be recognised before it can be loaded."""
        return self.in_store or read_header(self.path) is not None

    def load(self) -> Classifier:
        tensors, header = read_tensors(self.path)
        try:
            return Classifier.restored(tensors, header)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None

    def paths(self) -> list[Path]:
        """The file, and the one beside it in which an ONNX model may keep its weights."""
        weights = external_weights(self.path)
        return [self.path, weights] if weights else [self.path]

    def digest(self) -> str:
        """Stands for the weights, so that results are found again whatever the model is called."""
        digests = [_digest(path, _version(path)) for path in self.paths()]
        return digests[0] if len(digests) == 1 else content_key(digests)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=256)
def _digest(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    # Results that were stored before the repair are about another function.
    return content_key(digest, "repaired") if changes_outputs(read_header(path) or {}) else digest


def jobs_with_models(store: Store) -> list[Job]:
    """The gallery's runs, then the user's runs and imports from the newest."""
    jobs = store.gallery_jobs(RUNS) + store.jobs(RUNS) + store.jobs(IMPORTS)
    return [job for job in jobs if (job.folder / MODEL_FILE).is_file()]


def find_model(store: Store, source: str | os.PathLike[str]) -> ModelFile:
    name = os.fspath(source)
    if job := store.job(RUNS, name) or store.job(IMPORTS, name):
        if not (job.folder / MODEL_FILE).is_file():
            status = job.status()
            problem = f"has lost its {MODEL_FILE}" if status.done else f"has no {MODEL_FILE} yet; it is {status.state}"
            remedy = f"Go on with `geoviz runs resume {name}`" if job.kind == RUNS else "Inspect its checkpoint again"
            raise UserError(f"{name} {problem}. {remedy}.")
        return ModelFile(name, job.folder / MODEL_FILE, store.in_gallery(job), in_store=True)
    path = Path(name).expanduser()
    if path.is_dir():
        path = path / MODEL_FILE
    if path.is_file():
        return ModelFile(str(path.resolve()), path.resolve())
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no file {path}. Check the path, or name a run (see `geoviz runs`).")
    raise unknown("model", name, (job.id for job in jobs_with_models(store)))


def find_by_digest(store: Store, name: str, digest: str) -> ModelFile:
    """The model of this name or, if it has been renamed, the stored one with these weights."""
    try:
        return find_model(store, name)
    except UserError:
        for job in jobs_with_models(store):
            if (file := find_model(store, job.id)).digest() == digest:
                return file
        raise

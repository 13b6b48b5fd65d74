"""Finding a model by its name: a gallery name, a run id, a file, a folder or a hub name."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from geoviz.checkpoints.model_folder import CONFIG, STANDARD_WEIGHTS, hub_model_at, saved_model_at
from geoviz.checkpoints.reading import check_stored_model, external_weights
from geoviz.errors import UserError, unknown
from geoviz.library import hub
from geoviz.models.migration import changes_outputs
from geoviz.models.networks.architectures import own_architecture
from geoviz.registry import REGISTERED, used_by
from geoviz.store import Job, Store
from geoviz.store.files import content_key, read_header, read_tensors

if TYPE_CHECKING:
    from geoviz.models.classifier import Classifier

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
        return self.in_store or (self.path.is_file() and read_header(self.path) is not None)

    @property
    def describes_itself(self) -> bool:
        """Whether it is a folder or a zip with a config of timm or transformers."""
        return not self.in_store and saved_model_at(self.path) is not None

    @property
    def takes_photographs(self) -> bool:
        """For a file of ours: whether its card has a transform."""
        card = (read_header(self.path) or {}).get("model")
        return isinstance(card, dict) and card.get("transform") is not None

    @property
    def title(self) -> str:
        return self.name if self.name.startswith(hub.PREFIX) else self.path.name

    @property
    def stem(self) -> str:
        """What its owner calls it."""
        path = self.path
        if name := hub_model_at(path):
            return name.partition(".")[0]
        return path.parent.name if path.name == MODEL_FILE else path.name.partition(".")[0]

    def load(self) -> Classifier:
        # These need torch, and finding a model must not.
        from geoviz.models.classifier import Classifier
        from geoviz.models.library_networks import BUILT_FROM_A_CONFIG

        tensors, header = read_tensors(self.path)
        core = header.get("core")
        if not self.in_store and isinstance(core, dict) and core.get("library") in BUILT_FROM_A_CONFIG:
            _check_once(self.path, _version(self.path))
        try:
            return Classifier.restored(tensors, header)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None

    def paths(self) -> list[Path]:
        """The file, and the one beside it in which an ONNX model may keep its weights. Of a folder, those read."""
        if self.path.is_dir() and (model := saved_model_at(self.path)):
            return [self.path / name for name in model.names()]
        weights = external_weights(self.path)
        return [self.path, weights] if weights else [self.path]

    def digest(self) -> str:
        """Stands for the weights, so that results are found again whatever the model is called."""
        digests = [_digest(path, _version(path)) for path in self.paths()]
        if REGISTERED and self.path.is_file():  # A registered network's code decides its outputs too.
            digests += [each.revision for each in used_by(architecture=own_architecture(read_header(self.path) or {}))]
        return digests[0] if len(digests) == 1 else content_key(digests)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=256)
def _check_once(path: Path, version: tuple[int, ...]) -> None:
    check_stored_model(path)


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
    if name.startswith(hub.PREFIX):
        folder = hub.HubModel.named(name).folder()
        if folder is None:
            raise UserError(f"{name} is not on this machine. Name it in a command, which downloads it.")
        return ModelFile(name, folder)
    path = Path(name).expanduser()
    if folder := _described_folder(path):
        return ModelFile(str(folder), folder)
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UserError(
                f"{path} holds neither a {MODEL_FILE} nor a {CONFIG} of timm or transformers. Give the file itself."
            )
        path = path / MODEL_FILE
    if path.is_file():
        return ModelFile(str(path.resolve()), path.resolve())
    if path.suffix or len(path.parts) > 1:
        or_hub = f" For a model of the hub, write {hub.PREFIX}{name}." if hub.is_repository(name) else ""
        raise UserError(f"There is no file {path}. Check the path, or name a run (see `geoviz runs`).{or_hub}")
    raise unknown("model", name, (job.id for job in jobs_with_models(store)))


def _described_folder(path: Path) -> Path | None:
    """Its config, or its weights under the libraries' own name, stand for the folder."""
    if path.is_file() and path.name in (CONFIG, *STANDARD_WEIGHTS) and (path.parent / CONFIG).is_file():
        model = saved_model_at(path.parent)
        return path.parent.resolve() if model and path.name in model.names() and not read_header(path) else None
    return path.resolve() if path.is_dir() and saved_model_at(path) else None


def find_by_digest(store: Store, name: str, digest: str) -> ModelFile:
    """The model of this name or, if it has been renamed, the stored one with these weights."""
    try:
        return find_model(store, name)
    except UserError:
        for job in jobs_with_models(store):
            if (file := find_model(store, job.id)).digest() == digest:
                return file
        raise

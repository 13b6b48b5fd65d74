"""Other people's checkpoints. Once recognised, one is stored as a model like any other."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Self

from torch import nn

from geoviz.checkpoints import recognition
from geoviz.checkpoints.declared import refuse_a_mean_in_bytes
from geoviz.checkpoints.described import described_classifier
from geoviz.checkpoints.findings import Findings, Hints
from geoviz.checkpoints.reading import check_size, read_checkpoint
from geoviz.data.catalog import IMAGE_SETS, SAMPLES
from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset, needs_download
from geoviz.data.names import own_files
from geoviz.errors import UserError
from geoviz.jobs.protocol import StoredJob
from geoviz.library.model_files import IMPORTS, MODEL_FILE, ModelFile
from geoviz.models.classifier import Classifier
from geoviz.paths import data_folder
from geoviz.settings import Record
from geoviz.steps import Progress, Steps
from geoviz.store import Status, Store
from geoviz.store.files import DamagedFileError, content_key, read_header, write_tensors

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
        names = []
        fingerprint = ""
        if file.is_ours:
            _refuse_hints_about_inputs(file, hints)
        elif file.describes_itself and not hints.arch:
            pass  # It is read the same way whatever the data, so it is stored once.
        elif data:
            names = [data.name]
            fingerprint = content_key(data.train.fingerprint, data.class_names)
        else:
            names = data_at_hand()
        return cls(path=str(file.path), digest=file.digest(), data=names, data_fingerprint=fingerprint, hints=hints)


def id_stem(name: str) -> str:
    """The readable part of a stored model's id."""
    return re.sub(r"\W+", "-", name)[:30].strip("-") or "model"


class Import(StoredJob[ImportRequest, Findings]):
    kind = IMPORTS
    request_type = ImportRequest
    result_type = Findings
    result_name = "findings"

    @classmethod
    def id_for(cls, request: ImportRequest) -> str:
        stem = id_stem(ModelFile(request.path, Path(request.path)).stem)
        key = content_key(request.model_dump(mode="json", exclude={"path"}), recognition.VERSION)
        return f"{stem}-{key[:8]}"

    @classmethod
    def of_model(cls, store: Store, name: str) -> Self | None:
        """The import that made this stored model, if one did and its request can still be read."""
        job = store.job(IMPORTS, name)
        with suppress(DamagedFileError):
            return cls.read(job) if job else None
        return None

    def is_complete(self, result: Findings) -> bool:
        return bool(result.doubt) or read_header(self.job.folder / MODEL_FILE) is not None

    def work(self, store: Store, device: str) -> Steps[Status]:
        request = self.request
        file = ModelFile(request.path, Path(request.path))
        if file.digest() != request.digest:
            raise UserError(f"{file.path.name} changed after it was chosen. Choose it again.")
        data = load_dataset(request.data[0]) if request.data_fingerprint else None
        model, findings = yield from read_model(file, data, request.hints)
        if model:
            write_tensors(self.job.folder / MODEL_FILE, *model.saved())
        self.job.write("findings", findings)
        return Status(state="finished")


def read_model(
    file: ModelFile, data: Dataset | None, hints: Hints, network: nn.Module | None = None
) -> Steps[tuple[Classifier | None, Findings]]:
    """With nothing stored. `network` is the user's own class. There is no model if the findings have a doubt."""
    refuse_a_mean_in_bytes(hints, data)
    model: Classifier | None
    if file.is_ours and network is None:
        _refuse_hints_about_inputs(file, hints)
        model = file.load()
        findings = Findings(file_format="geoviz", tensors=[], weights=[])
    elif file.describes_itself and network is None and not hints.arch:
        yield Progress(stage="Building the network from its config", fraction=0)
        model, findings = described_classifier(read_checkpoint(file.path, with_config=True), hints)
    else:
        checkpoint = read_checkpoint(file.path)
        model, findings = yield from recognition.recognise(checkpoint, data, hints, network, _loadable_data)
    if model and hints.class_names:
        model.name_outputs(hints.class_names)
    return model, findings


def _refuse_hints_about_inputs(file: ModelFile, hints: Hints) -> None:
    if hints != Hints(class_names=hints.class_names):
        raise UserError(
            f"{file.name} is a geoviz model, which knows its own inputs. Don't declare them (--mean and the like)."
        )


def data_at_hand() -> list[str]:
    """Tiny ImageNet is too large to load on a guess."""
    named = [name for name in IMAGE_SETS if name != "tiny-imagenet" and not needs_download(name)]
    small = [name for name in own_files() if (data_folder() / name).stat().st_size < _LARGEST_FILE_TRIED]
    needless = [sample for whole, sample in SAMPLES.items() if whole in named]
    return [name for name in named if name not in needless] + small


def _loadable_data() -> list[Dataset]:
    found = []
    for name in data_at_hand():
        with suppress(UserError):  # One broken file in the data folder shouldn't stop the others from being tried.
            found.append(load_dataset(name))
    return found

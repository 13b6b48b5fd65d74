"""The model and the data that a command names."""

from dataclasses import dataclass

from geoviz.checkpoints.findings import Hints
from geoviz.cli.output import note, show_progress
from geoviz.data.dataset import Dataset
from geoviz.data.download import download
from geoviz.data.loading import canonical, load_dataset, needs_download
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.certifications import SIGMA_WITHOUT_NOISE_TRAINING
from geoviz.experiments.imports import imported
from geoviz.experiments.library import ModelFile, find_model, fitted
from geoviz.models.classifier import Classifier
from geoviz.store import Store

SIGMA_HELP = (
    f"Smoothing noise, in pixel units; by default the model's training noise, or {SIGMA_WITHOUT_NOISE_TRAINING}."
)


def named_data(name: str) -> Dataset:
    """Naming a data set on the command line asks for its download."""
    if needs_download(name := canonical(name)):
        show_progress(download(name))
    return load_dataset(name)


@dataclass(frozen=True)
class Subject:
    store: Store
    file: ModelFile
    model: Classifier
    data: Dataset

    @classmethod
    def named(cls, model: str, data: str | None, device: str) -> "Subject":
        store, chosen = Store.default(), pick_device(device)
        file, dataset = find_model(store, model), named_data(data) if data else None
        if not file.is_ours(Hints()):
            result = show_progress(imported(store, file, dataset, Hints()))
            assert result.findings
            if result.findings.doubt:
                raise UserError(f"{file.path.name}: {result.findings.doubt}")
            file = find_model(store, result.job.id)
            note(f"Read as {file.name}; `geoviz inspect` shows how, and takes corrections. {result.findings.question}")
        loaded = file.load()
        return cls(store, file, loaded.to(chosen), fitted(loaded, dataset or load_dataset(file.own_data(loaded))))

    @property
    def sigma(self) -> float:
        if not self.model.card.sigma:
            note(f"Note: this model was not trained under noise, so sigma is {SIGMA_WITHOUT_NOISE_TRAINING}.")
        return self.model.card.sigma or SIGMA_WITHOUT_NOISE_TRAINING

    def heading(self, images: int) -> str:
        noun = "images" if self.data.spec.kind == "image" else "examples"
        return f"{self.file.name} on {images:,} test {noun} of {self.data.title}"

    def names(self) -> dict[str, str]:
        return {"model": self.file.name, "data": self.data.name}

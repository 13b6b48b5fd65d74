"""What every stored request about a model and its test images holds."""

from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.library import find_model, fitted, runs_with_models
from geoviz.models.classifier import Classifier
from geoviz.settings import Record
from geoviz.store import Store


class ModelOnData(Record):
    model: str
    model_digest: str
    data: str
    data_fingerprint: str

    def opened(self, store: Store, device: str) -> tuple[Classifier, Dataset]:
        """Both, provided that they are still what was asked about."""
        try:
            file = find_model(store, self.model)
        except UserError:  # It may have been renamed.
            files = (find_model(store, job.id) for job in runs_with_models(store))
            if (renamed := next((each for each in files if each.digest() == self.model_digest), None)) is None:
                raise
            file = renamed
        model = file.load().to(pick_device(device))
        data = fitted(model, load_dataset(self.data))
        if (file.digest(), data.test.fingerprint) != (self.model_digest, self.data_fingerprint):
            raise UserError(f"{self.model} or its data changed after this was asked for. Ask again.")
        return model, data

"""What every stored request about a model and its test images holds."""

from geoviz.data.dataset import Dataset
from geoviz.data.loading import load_dataset
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.experiments.library import find_model, fitted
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
        file = find_model(store, self.model)
        model = file.load().to(pick_device(device))
        data = fitted(model, load_dataset(self.data))
        if (file.digest(), data.test.fingerprint) != (self.model_digest, self.data_fingerprint):
            raise UserError(f"{self.model} or its data changed after this was asked for. Ask again.")
        return model, data

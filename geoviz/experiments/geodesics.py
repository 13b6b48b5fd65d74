"""Performance geodesics of stored models, on a data set's test images."""

from pydantic import Field

from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import MAX_PAIRS, Labels
from geoviz.settings import Seed, command_line
from geoviz.transport.embeddings import Embedding, EmbeddingName
from geoviz.transport.fitting import EmbeddingSettings
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.pairing import PairingSettings


class GeodesicSettings(PairingSettings, EmbeddingSettings):
    embedding: EmbeddingName = Field("vae", title="Embedding", description="Where images are paired and moved.")
    labels: Labels = Field("mixed", title="Labels", description="The mix (1 - t, t), or the nearest end's label.")
    pairs: int = Field(64, ge=1, le=MAX_PAIRS, title="Images a class", description="Test images of each class.")
    points: int = Field(21, ge=2, le=201, title="Points along t", description="Positions from 0 to 1.")
    seed: Seed = 0

    def command(self, model: str, data: Dataset, classes: tuple[int, int]) -> str:
        options = self.model_dump(exclude_defaults=True) | {"embedding": self.embedding}
        return command_line(
            "geodesic", model, "--classes", *(data.class_names[c] for c in classes), data=data.name, **options
        )


def path_between(data: Dataset, classes: tuple[int, int], embedding: Embedding, settings: GeodesicSettings) -> Geodesic:
    if classes[0] == classes[1]:
        raise UserError("A geodesic joins two different classes (--classes). Choose another class for one end.")
    ends = [data.test.of_class(label, settings.pairs) for label in classes]
    for label, images in zip(classes, ends, strict=True):
        if len(images) == 0:
            raise UserError(f"{data.title} has no test image of class {data.class_names[label]}. Choose another class.")
    return Geodesic.between(ends[0], ends[1], embedding, settings, settings.seed)

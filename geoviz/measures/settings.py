"""The settings of a geodesic's measurement, and what a command's help says of the default ε and σ."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from geoviz.evaluation.settings import MAX_PAIRS, Labels
from geoviz.settings import Seed, command_line
from geoviz.transport.settings import EmbeddingName, EmbeddingSettings, PairingSettings

if TYPE_CHECKING:
    from geoviz.data.dataset import Dataset

SIGMA_WITHOUT_NOISE_TRAINING = 0.25
SIGMA_HELP = (
    f"Smoothing noise, in pixel units; by default the model's training noise, or {SIGMA_WITHOUT_NOISE_TRAINING}."
)
EPS_HELP = (
    "Largest change, in pixel units. By default 3 (l2) or 4/255 (linf) for a model of photographs; otherwise 0.5 or "
    "8/255 for colour images, and 2 or 0.1 for grey ones."
)


class GeodesicSettings(PairingSettings, EmbeddingSettings):
    embedding: EmbeddingName = Field("vae", title="Embedding", description="Where images are paired and moved.")
    labels: Labels = Field("mixed", title="Labels", description="The mix (1 - t, t), or the nearest end's label.")
    pairs: int = Field(64, ge=1, le=MAX_PAIRS, title="Images a class", description="Test images of each class.")
    points: int = Field(21, ge=2, le=201, title="Points along t", description="Positions from 0 to 1.")
    seed: Seed = 0

    def command(self, model: str, data: Dataset, classes: tuple[int, int]) -> str:
        # Without these two, the command would follow the model.
        options = {"embedding": self.embedding, "decoding": self.decoding} | self.model_dump(exclude_defaults=True)
        return command_line(
            "geodesic", model, "--classes", *(data.class_names[c] for c in classes), data=data.name, **options
        )

"""A small network's training on 2-D points, recorded frame by frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from pydantic import Field
from torch import Tensor

from geoviz.data import planar
from geoviz.data.dataset import Dataset, Split
from geoviz.evaluation.accuracy import accuracy
from geoviz.evaluation.geodesic import class_geodesics, measure_path
from geoviz.lessons.plane_picture import field_picture
from geoviz.models.calling import logits_of
from geoviz.models.classifier import Classifier
from geoviz.settings import Record, Seed, Settings
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.store.files import TensorResult, content_key
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer
from geoviz.transport.embeddings import Pixels
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.settings import PairingSettings

OPENING_METHODS = ("erm", "gaussian+geodesic")
EPOCHS = 40
_FIELD_SIDE = 100
_PAIRS = 40


class PlaygroundSettings(Settings):
    sigma: float = Field(0.3, ge=0.05, le=1.5, title="Noise σ", description="Of noisy training, and of smoothing.")
    spread: float = Field(0.15, ge=0, le=0.8, title="Scatter", description="Of the generated points.")
    t_max: float = Field(0.4, ge=0.05, le=0.5, title="Largest t", description="How far `geodesic` moves its samples.")
    seed: Seed = 0

    def config(self, method: str, classes: int = 2) -> TrainConfig:
        """Attacks are as strong as the noise."""
        attack = {"eps": self.sigma, "step_size": self.sigma, "steps": 2, "teacher_draws": 32, "reach": 1.5}
        attack["corners"] = min(3, classes)
        loop = {"arch": "mlp-small", "epochs": EPOCHS, "batch_size": 32, "lr": 0.02, "validation": 0}
        return TrainConfig(data="points.csv", method=method, **self.model_dump(exclude={"spread"}), **attack, **loop)


class Frame(Record):
    accuracy: float  # on the points that are kept out of training
    field: str  # a data URI of the prediction over the plane
    loss: list[float]  # on an even grid of t along the geodesic
    worst_t: float


@dataclass(frozen=True, eq=False)
class Game:
    """The points that one network learns, and the settings that it trains with."""

    points: Split
    config: TrainConfig

    @cached_property
    def key(self) -> str:
        return content_key(planar.encoded(self.points), self.config.model_dump(mode="json", exclude={"data"}))

    @cached_property
    def data(self) -> Dataset:
        names = tuple(map(str, range(int(self.points.labels.max()) + 1)))
        return Dataset("points.csv", "The points", names, self.points, self.points, undivided=True)

    @cached_property
    def path(self) -> tuple[tuple[int, int], Geodesic]:
        """Between the first two classes."""
        near, far = planar.learnable_classes(self.points)[:2].tolist()
        paths = class_geodesics(self.points, [(near, far)], Pixels(self.data.spec), _PAIRS, PairingSettings())
        return next(paths)


class Recording:
    """A frame for each epoch of one network's training. Other threads may read it while `record` adds to it."""

    def __init__(self, game: Game, store: Store) -> None:
        self.game = game
        self.store = store
        self.frames: list[Frame] = []
        self.model: Classifier | None = None  # once it is trained
        self.message = ""
        if stored := store.find_result("results", self.file_name, TensorResult):
            self.frames = [Frame(**each) for each in stored.header["frames"]]
            self.model = Classifier.restored(stored.tensors, stored.header)

    @property
    def file_name(self) -> str:
        return f"playground-{self.game.key}.safetensors"

    def record(self) -> Iterator[None]:
        """Yields after each frame."""
        trainer = Trainer(self.game.config, self.game.data, self.store, watching=False)
        finish(trainer.prepare())
        self.frames = [self._frame(trainer)]
        while not trainer.done:
            yield
            finish(trainer.train_epoch())
            self.frames.append(self._frame(trainer))
        self.message = trainer.history.diverged
        self.model = trainer.model.eval()

    def _frame(self, trainer: Trainer) -> Frame:
        classes, path = self.game.path
        model = trainer.model
        curve = measure_path(model, path, classes, points=21)
        return Frame(
            accuracy=accuracy(model, trainer.data.test),
            field=field_picture(logits_of(model, plane_grid(planar.EXTENT, _FIELD_SIDE)), _FIELD_SIDE),
            loss=curve.loss.round(decimals=3).tolist(),
            worst_t=curve.worst_t,
        )


def plane_grid(extent: float, side: int) -> Tensor:
    """The centres of the cells, row by row from the top left."""
    steps = ((torch.arange(side) + 0.5) / side * 2 - 1) * extent
    return torch.cartesian_prod(-steps, steps).flip(1)

"""What a training method is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from geoviz.data.dataset import Dataset, Split
from geoviz.models.classifier import Classifier
from geoviz.settings import Settings
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.training.records import Samples
from geoviz.transport.embeddings import Embedding


@dataclass(frozen=True, eq=False)
class Context:
    model: Classifier
    data: Dataset
    train: Split  # without the validation examples
    store: Store
    generator: torch.Generator  # seeded anew at each epoch, so that a resumed run repeats an unbroken one
    seed: int


@dataclass(frozen=True, eq=False)
class Batch:
    inputs: Tensor
    targets: Tensor  # classes, or a row of probabilities for each input
    rows: Tensor  # of the real examples, which come first, in the training split
    step: int


class Method:
    """An add-on overrides what it needs of these hooks. Its docstring is shown to users."""

    Options: ClassVar[type[Settings]] = Settings
    embedding: Embedding | None = None  # the space in which it moves samples, if any

    def __init__(self, options: Any, context: Context) -> None:
        self.options, self.context = options, context

    @staticmethod
    def cost(options: Any) -> float:
        """By how much it multiplies an epoch's time, roughly."""
        return 1.0

    def prepare(self) -> Steps[None]:
        yield from ()

    def start_epoch(self, epoch: int) -> Steps[None]:
        yield from ()

    def augment(self, batch: Batch) -> Batch:
        return batch

    def penalty(self, batch: Batch) -> Tensor | float:
        return 0.0

    def samples(self) -> Samples | None:
        """Some of what it is training on just now."""
        return None

    def state(self) -> dict[str, Tensor]:
        """What must outlive an epoch. It is saved with the run, and copied back into these tensors on resuming."""
        return {}


class Base(Method, ABC):
    """A base objective also says what the loss of a batch is."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

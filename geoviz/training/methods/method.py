"""What a training method is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
    config: dict[str, Any]  # all of the run's settings
    copies: int  # how many noisy copies of each example the base objective draws
    distort: Callable[[Tensor], Tensor]  # the shifts, flips and perturbations that real examples get
    train_another: Callable[[dict[str, Any]], Steps[Classifier]]  # from its settings, on the same examples


@dataclass(frozen=True, eq=False)
class Batch:
    inputs: Tensor
    targets: Tensor  # classes, or a row of probabilities for each input
    rows: Tensor  # of the real examples, which come first, in the training split
    step: int
    done: float  # the share of the run that is done
    classes: int
    neighbours: Tensor | None = None  # for each input, what its last noisy copy is made from instead
    undamaged: Tensor | None = None  # the inputs as they were before any everyday damage
    mixed: bool = False  # whether the real examples have been mixed with others

    @property
    def labels(self) -> Tensor:
        return self.targets if self.targets.dim() == 1 else self.targets.argmax(dim=1)

    @property
    def probabilities(self) -> Tensor:
        return self.targets if self.targets.dim() == 2 else F.one_hot(self.targets, self.classes).float()

    def extended(self, inputs: Tensor, targets: Tensor) -> "Batch":
        """With these examples after its own."""
        both = (self.targets, targets)
        if self.targets.dim() != targets.dim():
            both = (self.probabilities, replace(self, targets=targets).probabilities)
        neighbours = None if self.neighbours is None else torch.cat([self.neighbours, inputs])
        return replace(self, inputs=torch.cat([self.inputs, inputs]), targets=torch.cat(both), neighbours=neighbours)


class Method:
    """An add-on overrides what it needs of these hooks. Its docstring is shown to users."""

    Options: ClassVar[type[Settings]] = Settings
    needs_images: ClassVar[bool] = False
    embedding: Embedding | None = None  # the space in which it moves samples, if any

    def __init__(self, options: Any, context: Context) -> None:
        self.options = options
        self.context = context

    @staticmethod
    def cost(options: Any) -> float:
        """By how much it multiplies an epoch's time, roughly."""
        return 1.0

    def prepare(self) -> Steps[None]:
        yield from ()

    def start_epoch(self, epoch: int) -> Steps[None]:
        yield from ()

    def end_epoch(self) -> None:
        """Before the model is measured and saved."""

    def augment(self, batch: Batch) -> Batch:
        return batch

    def around(self, batch: Batch, loss: Callable[[], Tensor]) -> Tensor:
        """Calls `loss`, which runs the base objective. It may watch or change the model meanwhile."""
        return loss()

    def penalty(self, batch: Batch) -> Tensor | float:
        return 0.0

    def samples(self) -> Samples | None:
        """Some of what it is training on just now."""
        return None

    def terms(self) -> dict[str, float]:
        """The means of its own terms over the epoch, by name."""
        return {}

    def state(self) -> dict[str, Tensor]:
        """What must outlive an epoch. It is saved with the run, and copied back into these tensors on resuming."""
        return {}

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.context.generator, device=self.context.generator.device)

    def drawn_seed(self) -> int:
        """For a library that has a generator of its own."""
        generator = self.context.generator
        return int(torch.randint(2**31, (), generator=generator, device=generator.device))


class Base(Method, ABC):
    """A base objective also says what the loss of a batch is.

    Its first pass in training mode is over whole copies of the batch, one after another.
    """

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...


@contextmanager
def training_outputs(module: nn.Module) -> Iterator[list[Tensor]]:
    """Collects what the module returns in training mode, and so not during an attack."""
    outputs: list[Tensor] = []

    def collect(_module: nn.Module, _inputs: object, output: Tensor) -> None:
        if module.training:
            outputs.append(output)

    with module.register_forward_hook(collect):
        yield outputs

"""What a data set is."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoviz.data.classes import OrderedBy, list_classes, outputs_by_name
from geoviz.data.image_transform import ImageTransform
from geoviz.data.imagenet import imagenet_outputs
from geoviz.errors import UserError
from geoviz.settings import Record
from geoviz.steps import Steps

if TYPE_CHECKING:
    from geoviz.data.image_files import FileSplit, Folder

_BATCH_VALUES = 10_000_000
_LARGE_VALUES = 3 * 64 * 64


class InputSpec(Record):
    """What one input looks like. Inputs with no bounds are never clipped."""

    kind: Literal["image", "vector", "cloud"]
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(cls, inputs: Tensor) -> "InputSpec":
        """The spec that a batch implies: NCHW is an image in [0, 1], and anything else has no bounds."""
        return cls.of_shape(tuple(inputs.shape[1:]))

    @classmethod
    def of_shape(cls, shape: tuple[int, ...]) -> "InputSpec":
        if len(shape) == 3:
            return cls(kind="image", shape=shape, bounds=(0.0, 1.0))
        return cls(kind="cloud" if len(shape) == 2 else "vector", shape=shape)

    @property
    def is_large(self) -> bool:
        """Whether a pass over one input is so dear that tools take fewer of them: beyond 64×64 colour pixels."""
        return math.prod(self.shape) > _LARGE_VALUES

    def scaled_count(self, count: int) -> int:
        """As many inputs as take the memory of `count` that are not large."""
        return max(1, min(count, count * _LARGE_VALUES // math.prod(self.shape)))

    def clip(self, inputs: Tensor) -> Tensor:
        return inputs.clamp(*self.bounds) if self.bounds else inputs


def as_float(inputs: Tensor) -> Tensor:
    """Bytes become pixels in [0, 1]."""
    return inputs.float().div_(255) if inputs.dtype == torch.uint8 else inputs.float()


def fingerprint(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().numpy().reshape(-1).data)
    return digest.hexdigest()[:20]


def evenly_spaced(total: int, limit: int | None) -> Tensor:
    """Indices spread over the whole range, since many sets are sorted by class."""
    if limit is not None and limit < 1:
        raise UserError(f"The limit (--limit) must be at least 1, not {limit}.")
    count = min(total, limit or total)
    return torch.arange(count) * total // max(count, 1)


@dataclass(frozen=True, eq=False)
class Split:
    """Examples and their labels. Images stay bytes, a quarter of the memory, until a batch is asked for."""

    stored: Tensor
    labels: Tensor
    names: NDArray[Any] | None = None  # of each example's file, or its position before a subset was taken

    def example_names(self) -> NDArray[Any]:
        return np.arange(len(self)) if self.names is None else self.names

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def device(self) -> torch.device:
        return self.labels.device

    @property
    def spec(self) -> InputSpec:
        return InputSpec.of(self.stored)

    @property
    def is_lazy(self) -> bool:
        """Whether its examples are still in their files."""
        return False

    @property
    def fits_in_memory(self) -> bool:
        return True

    def stored_at(self, rows: Tensor | slice) -> Tensor:
        return self.stored[rows]

    def inputs(self, rows: Tensor | slice = slice(None)) -> Tensor:
        return as_float(self.stored_at(rows))

    @property
    def batch_size(self) -> int:
        """How many examples are little enough to decode and hold at once."""
        return max(1, _BATCH_VALUES // math.prod(self.spec.shape))

    def batches(self, size: int | None = None) -> Iterator[Tensor]:
        """As they are stored. Unlike `stored`, this serves for a folder of any size."""
        size = size or self.batch_size
        for start in range(0, len(self), size):
            yield self.stored_at(slice(start, start + size))

    def preload(self) -> Steps[None]:
        """Before many passes: decodes what is still in files, if that fits in memory."""
        yield from ()

    def subset(self, rows: Tensor) -> "Split":
        names = self.example_names()[rows.cpu().numpy()]
        rows = rows.to(self.device)
        return Split(self.stored[rows], self.labels[rows], names)

    def in_memory(self) -> "Split":
        """As plain tensors, whose fingerprint is that of their pixels."""
        return Split(self.stored_at(slice(None)), self.labels, self.names)

    def relabelled(self, labels: Tensor) -> "Split":
        return Split(self.stored, labels, self.names)

    def limited(self, limit: int | None) -> "Split":
        rows = evenly_spaced(len(self), limit)
        return self if len(rows) == len(self) else self.subset(rows)

    def of_class(self, label: int, limit: int | None = None) -> Tensor:
        return self.inputs(self.rows_of_class(label, limit))

    def rows_of_class(self, label: int, limit: int | None = None) -> Tensor:
        rows = (self.labels == label).nonzero().flatten()
        return rows[evenly_spaced(len(rows), limit)]

    def hold_out(self, share: float, seed: int = 0) -> "tuple[Split, Split]":
        """The rest and a random share. The choice ignores the run's seed, so that runs can be compared."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))
        held = round(share * len(self))
        return self.subset(order[held:].sort().values), self.subset(order[:held].sort().values)

    def to(self, device: torch.device) -> "Split":
        return Split(self.stored.to(device), self.labels.to(device), self.names)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.stored, self.labels)


class NamedSetFiles(NamedTuple):
    """What a named set's files hold."""

    train: Split
    test: Split
    class_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    title: str
    class_names: tuple[str, ...]
    train: Split
    test: Split
    family: str | None = None  # Sets of one family, such as MNIST and its sample, share embeddings.
    flips: bool = False  # Whether a mirrored or shifted image keeps its class.
    undivided: bool = False  # It came as one part, which is both `train` and `test`.
    labelled: bool = True  # If not, a model's own answers stand in for the labels.
    ordered_by: OrderedBy = "list"
    notes: tuple[str, ...] = ()  # What was skipped or assumed. Every result on this data repeats them.

    @property
    def spec(self) -> InputSpec:
        return self.test.spec

    @property
    def _folder(self) -> "Folder | None":
        return getattr(self.test, "folder", None)

    @property
    def has_image_files(self) -> bool:
        return self._folder is not None

    @property
    def are_photographs(self) -> bool:
        """Whether they are image files of several sizes, or large ones, and so not data of one fixed size."""
        return self._folder is not None and self._folder.survey.are_photographs

    @property
    def transform(self) -> ImageTransform | None:
        return self._folder.decoder.transform if self._folder else None

    def seen_through(self, transform: ImageTransform) -> "Dataset":
        """Its image files as a model with this transform sees them. Nothing is decoded yet."""
        return self._seen_as((transform.channels, transform.height, transform.width), transform)

    def for_training(self) -> "Dataset":
        """A new model sees photographs through a transform, which it keeps, and which its owner can repeat."""
        if self.transform or not self.are_photographs:
            return self
        channels, height, width = self.spec.shape
        covered = None if height == width else (height, width)
        transform = ImageTransform(height=height, width=width, channels=1 if channels == 1 else 3, resize=covered)
        return self.seen_through(transform)

    def cropped_to(self, shape: tuple[int, ...]) -> "Dataset":
        """Its image files for a model that has no transform: cropped about the centre and scaled."""
        return self._seen_as(shape, None)

    def _seen_as(self, shape: tuple[int, ...], transform: ImageTransform | None) -> "Dataset":
        if self._folder is None:
            raise UserError(f"{self.title} holds no image files, so it can't be resized or cropped. Give a folder.")
        train, test = (cast("FileSplit", split).seen_as(shape, transform) for split in (self.train, self.test))
        if test is self.test:
            return self
        other_notes = [note for note in self.notes if note not in self._folder.notes]
        return replace(self, train=train, test=test, notes=(*other_notes, *test.folder.notes))

    def to(self, device: torch.device) -> "Dataset":
        return replace(self, train=self.train.to(device), test=self.test.to(device))

    def in_memory(self) -> "Dataset":
        test = self.test.in_memory()
        return replace(self, train=test if self.undivided else self.train.in_memory(), test=test)

    def require_labels(self) -> None:
        if not self.labelled:
            raise UserError(
                f"{self.title} has no labels to train on. Put its images in a folder for each class, or add a CSV of "
                "file names and labels."
            )

    def divided(self) -> "Dataset":
        """For training: undivided data keeps a fifth of each class aside to test on."""
        if not self.undivided:
            return self
        order = torch.randperm(len(self.test), generator=torch.Generator().manual_seed(1))
        order = order[self.test.labels.cpu()[order].argsort(stable=True)]
        held = torch.zeros(len(order), dtype=torch.bool)
        held[order[2::5]] = True
        train, test = (self.test.subset(rows.nonzero().flatten()) for rows in (~held, held))
        if len(test) == 0:
            raise UserError(f"{self.title} has too few examples to keep some aside for testing. Add more.")
        return replace(self, train=train, test=test, undivided=False)

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def present_classes(self) -> list[int]:
        """Those that have test examples."""
        present: list[int] = self.test.labels.unique().tolist()
        return present

    def class_index(self, name: str | int) -> int:
        """A class by its name, in any letter case, or by its number; one of ImageNet's also by its id or a synonym."""
        text = str(name)
        (found,) = outputs_by_name([text], self.class_names)
        if found is not None:
            return found
        if text.isdecimal() and int(text) < len(self.class_names):
            return int(text)
        if in_imagenet := imagenet_outputs([text], len(self.class_names), self.class_names):
            return in_imagenet[0]
        raise UserError(f"{self.title} has no class '{name}'. Its classes are {list_classes(self.class_names)}.")

"""Examples that stay in their image files until they are used."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoviz.data.dataset import InputSpec, Split, fingerprint
from geoviz.data.files.arrays import MAX_BYTES
from geoviz.data.files.decoded_cache import RECENT
from geoviz.data.files.decoder import Decoder
from geoviz.data.files.listing import File
from geoviz.data.files.survey import Survey
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError
from geoviz.steps import Progress, Steps

_CPU = torch.device("cpu")
_UNANSWERED = -1
_BATCH = 64


@dataclass(frozen=True, eq=False)
class Folder:
    """One part's files, and how they are decoded. All the subsets of that part share it."""

    files: list[File]
    survey: Survey
    decoder: Decoder
    notes: tuple[str, ...]  # on the decoding
    pixels: Tensor | None = None  # of a small folder, which was read whole

    def decode(self, rows: Tensor) -> Tensor:
        if self.pixels is not None:
            return self.pixels[rows]
        files = [self.files[row] for row in rows.tolist()]
        pixels = np.empty((len(files), *self.decoder.shape), np.uint8)

        def decode_one(index: int) -> None:
            pixels[index] = RECENT.decode(files[index], self.decoder).transpose(2, 0, 1)

        with ThreadPoolExecutor(self.survey.threads) as pool:
            list(pool.map(decode_one, range(len(files))))
        return torch.from_numpy(pixels)

    def decoded_by(self, decoder: Decoder) -> "Folder":
        if decoder == self.decoder:
            return self
        return Folder(self.files, self.survey, decoder, tuple(self.survey.notes_on(decoder)))

    @cached_property
    def names(self) -> NDArray[Any]:
        return np.array([file.name for file in self.files])


class Answers:
    """A model's clean answers in the place of a folder's labels. Each is computed when it is first needed."""

    def __init__(self, folder: Folder, answer: Callable[[Tensor], Tensor]) -> None:
        self._folder = folder
        self._answer = answer
        self._known = torch.full((len(folder.files),), _UNANSWERED)

    def __getitem__(self, rows: Tensor) -> Tensor:
        missing = rows[self._known[rows] == _UNANSWERED]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            self._known[batch] = self._answer(self._folder.decode(batch)).cpu()
        return self._known[rows]


class FileSplit(Split):
    """Only `stored` decodes every image. A subset, a fingerprint or a move to a device reads no file."""

    def __init__(
        self, folder: Folder, rows: Tensor, labels: Tensor | Answers | None, device: torch.device = _CPU
    ) -> None:
        self.folder = folder
        self.rows = rows  # in the folder
        self._labels = labels
        self._device = device
        self._held: Tensor | None = None

    def __repr__(self) -> str:
        return f"FileSplit({len(self):,} images of shape {self.spec.shape})"

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def spec(self) -> InputSpec:
        return InputSpec.of_shape(self.folder.decoder.shape)

    @property
    def files(self) -> list[File]:
        return [self.folder.files[row] for row in self.rows.tolist()]

    @property
    def names(self) -> NDArray[Any]:
        return self.folder.names[self.rows.numpy()]

    @property
    def labels(self) -> Tensor:
        if self._labels is None:
            raise UserError(
                "These images have no labels. Put them in a folder for each class, or add a CSV of file names and "
                "labels. In Python, load_dataset(path, model=model) takes the model's own answers for labels."
            )
        if isinstance(self._labels, Answers):
            return self._labels[self.rows].to(self.device)
        return self._labels

    @property
    def decoded_bytes(self) -> int:
        return len(self) * int(np.prod(self.spec.shape))

    @property
    def is_lazy(self) -> bool:
        return self.folder.pixels is None

    @property
    def fits_in_memory(self) -> bool:
        return self.decoded_bytes <= MAX_BYTES

    @property
    def stored(self) -> Tensor:
        if self._held is None:
            self._held = self.stored_at(slice(None))
        return self._held

    def stored_at(self, rows: Tensor | slice) -> Tensor:
        if self._held is not None:
            return self._held[rows]
        chosen = self.rows[rows.cpu() if isinstance(rows, Tensor) else rows]
        if chosen.numel() * int(np.prod(self.spec.shape)) > MAX_BYTES:
            raise UserError(
                f"This needs {len(chosen):,} images at once, which take more than {MAX_BYTES // 2**30} GB. "
                "Set a limit on the number of images."
            )
        pixels = self.folder.decode(chosen.flatten())
        return pixels.view(*chosen.shape, *self.spec.shape).to(self.device)

    def preload(self) -> Steps[None]:
        if self._held is not None or not self.fits_in_memory:
            return
        pixels = torch.empty((len(self), *self.spec.shape), dtype=torch.uint8, device=self.device)
        for start in range(0, len(self), _BATCH):
            yield Progress(stage="Decoding the images", fraction=start / len(self))
            pixels[start : start + _BATCH] = self.stored_at(slice(start, start + _BATCH))
        self._held = pixels

    def subset(self, rows: Tensor) -> "FileSplit":
        labels = self._labels[rows.to(self.device)] if isinstance(self._labels, Tensor) else self._labels
        subset = FileSplit(self.folder, self.rows[rows.cpu()], labels, self.device)
        if self._held is not None:
            subset._held = self._held[rows.to(self.device)]
        return subset

    def to(self, device: torch.device) -> "FileSplit":
        if device == self.device:
            return self
        labels = self._labels.to(device) if isinstance(self._labels, Tensor) else self._labels
        return FileSplit(self.folder, self.rows, labels, device)

    def relabelled(self, labels: Tensor) -> "FileSplit":
        return FileSplit(self.folder, self.rows, labels, self.device)

    def answered_by(self, answer: Callable[[Tensor], Tensor]) -> "FileSplit":
        """With labels that `answer` gives to batches of bytes."""
        return FileSplit(self.folder, self.rows, Answers(self.folder, answer), self.device)

    def seen_as(self, shape: tuple[int, ...], transform: ImageTransform | None) -> "FileSplit":
        folder = self.folder.decoded_by(replace(self.folder.decoder, shape=shape, transform=transform))
        labels = self._labels if isinstance(self._labels, Tensor) else None
        return self if folder is self.folder else FileSplit(folder, self.rows, labels, self.device)

    @cached_property
    def fingerprint(self) -> str:
        """A model's answers are left out: the weights are part of every key that they matter to."""
        labels = [self._labels] if isinstance(self._labels, Tensor) else []
        if not self.is_lazy:
            return fingerprint(self.folder.decode(self.rows), *labels)
        versions = "\n".join(file.version for file in self.files)
        content = f"{self.folder.decoder} {fingerprint(*labels)} {versions}"
        return hashlib.sha256(content.encode(errors="surrogateescape")).hexdigest()[:20]

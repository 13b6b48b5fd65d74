"""Counting a model's votes on noisy copies of images."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.data.dataset import as_float, evenly_spaced
from geoviz.errors import UserError
from geoviz.models.borrowing import checked_inputs, device_of, evaluating, logits_of, top_class
from geoviz.models.graph.compiling import kernel_is_loaded
from geoviz.models.graph.threads import batch_threads
from geoviz.models.precision import arithmetic
from geoviz.smoothing.noise import Noise, group_count
from geoviz.smoothing.selection import fastest_network
from geoviz.smoothing.settings import SmoothingSettings

# Values in a batch's widest layer: on a CPU, what stays in the cache; on a GPU, enough to hide launch costs.
_BATCH_VALUES = {"cpu": 500_000, "mps": 8_000_000, "cuda": 64_000_000}
_SECONDS_BEFORE_COMPILING = 2.0  # by when the first results are out, and a short job is over


class Sampler:
    def __init__(self, model: nn.Module, images: Tensor, settings: SmoothingSettings, batch_size: int | None) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size must be at least 1, not {batch_size}.")
        self.model, self.settings, self.device = model, settings, device_of(model)
        self.images, self.classes = checked_inputs(model, images)
        count = group_count(len(self.images))
        # Interleaved, so that a set sorted by class doesn't give each class noise of its own.
        self.groups = [torch.arange(group, len(self.images), count).numpy() for group in range(count)]
        self.noise = Noise(tuple(self.images.shape[1:]), settings.sigma, settings.seed, count, self.device)
        self._seconds = 0.0
        self._choose_network(compiled=kernel_is_loaded())
        # The model itself is one batch across all cores, where a rewritten one is a batch to each.
        self._budget = _BATCH_VALUES[self.device.type] * (1 if self.rewritten else 4)
        fitting = self._budget // self.network.row_values
        # A wide network also has large weights, which a tiny batch would fetch for too little work.
        self.batch_size = batch_size or max(1, min(fitting, 65_536), min(4 * fitting, 32))
        self._one_at_a_time = threading.Lock()

    def compile_if_due(self) -> None:
        due = self._seconds > _SECONDS_BEFORE_COMPILING and self.device.type == "cpu"
        if due and self.rewritten and not self.compiled:
            self._choose_network(compiled=True)

    def _choose_network(self, compiled: bool) -> None:
        with self._running():
            images = self._inputs(evenly_spaced(len(self.images), 4))
            self.network = fastest_network(self.model, images, self.settings, compiled)
        self.compiled, self.rewritten = compiled, self.network.close_call is not None

    @contextmanager
    def _running(self) -> Iterator[None]:
        with evaluating(self.model), torch.no_grad(), arithmetic(self.settings.precision, self.device):
            yield

    def _inputs(self, rows: Tensor) -> Tensor:
        return as_float(self.images[rows]).to(self.device)

    def count_votes(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        """Votes of the group's draws start to stop - 1, a row an image. The last column is the votes for nobody."""
        started = time.perf_counter()
        counts = self._count_on_all_cores(group, rows, start, stop)
        self._seconds += time.perf_counter() - started
        return counts

    def _count_on_all_cores(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        with self._running():
            images = self._inputs(rows)
            count = partial(self._count, group, images, self.network.image_part(images))
            if not (self.rewritten and self.device.type == "cpu"):
                return count(start, stop).cpu()
            pool, threads = batch_threads()
            cuts = sorted({start + (stop - start) * part // threads for part in range(threads + 1)})
            return torch.stack(list(pool.map(count, cuts, cuts[1:]))).sum(dim=0)

    @torch.no_grad()
    def _count(self, group: int, images: Tensor, image_parts: Tensor, start: int, stop: int) -> Tensor:
        counts = torch.zeros(len(images), self.classes + 1, dtype=torch.long, device=self.device)
        for noise in self._noise_batches(group, len(images), start, stop):
            noise_part, together = self.network.noise_part(noise), max(1, self.batch_size // len(noise))
            logits = torch.cat([self.network.finish(parts, noise_part) for parts in image_parts.split(together)])
            votes = self._votes(logits.view(len(images), len(noise), -1), images, noise) % (self.classes + 1)
            counts.scatter_add_(1, votes, torch.ones_like(votes))
        return counts

    def _noise_batches(self, group: int, images: int, start: int, stop: int) -> Iterator[Tensor]:
        # The noise's own features are wider than what follows a pooling layer, hence a part of a batch at a time.
        size = max(1, min(self.batch_size // min(4, images), self._budget // self.images[0].numel()))
        stride = self.noise.block * max(1, size // self.noise.block)
        cuts = [start, *range(start - start % self.noise.block + stride, stop, stride), stop]
        for first, end in itertools.pairwise(cuts):
            yield from self.noise(group, first, end).tensor_split(-(-(end - first) // size))

    def _votes(self, logits: Tensor, images: Tensor, noise: Tensor) -> Tensor:
        if self.network.close_call is None:
            return top_class(logits)
        best, votes = logits.max(dim=2)
        # Where rounding could matter, or a logit isn't finite, the model itself casts the vote.
        rivals = (logits > (best - self.network.close_call)[:, :, None]).sum(dim=2, dtype=torch.int32)
        image, draw = (rivals != 1).nonzero(as_tuple=True)
        for first in range(0, len(image), self.batch_size):
            some = image[first : first + self.batch_size], draw[first : first + self.batch_size]
            with self._one_at_a_time:
                votes[some] = top_class(logits_of(self.model, images[some[0]] + noise[some[1]]))
        return votes

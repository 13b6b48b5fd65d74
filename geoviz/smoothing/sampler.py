"""Counting a model's votes on noisy copies of images."""

import itertools
import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.data.dataset import as_float, evenly_spaced
from geoviz.errors import UserError
from geoviz.graph.checking import close_calls
from geoviz.graph.compiling import kernel_is_loaded
from geoviz.graph.threads import CACHED_VALUES, batch_threads, on_batch_threads
from geoviz.memory import BatchLimit, gpu_memory
from geoviz.models.adapter import adapted, dtype_name
from geoviz.models.analysis.behaviour import examine
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.calling import device_of, evaluating, logits_of, top_class, within_bounds
from geoviz.models.precision import arithmetic
from geoviz.smoothing.audit import Audit, AuditFailed, audited_draws
from geoviz.smoothing.look_ahead import LookAhead
from geoviz.smoothing.networks import Network, plain_network
from geoviz.smoothing.noise import Noise, group_count
from geoviz.smoothing.row_by_row import RowByRow
from geoviz.smoothing.selection import fastest_network, reason_for_single_rows, trial_noise
from geoviz.smoothing.settings import SmoothingSettings
from geoviz.smoothing.tally import Engine

_FEWEST_ROWS, _MOST_VALUES_FOR_THOSE = 4, 16_000_000  # A batch may outgrow the cache this far to share its weights.
_GPU_BYTES_FOR_A_VALUE = 1000  # of its whole memory, for each value in a batch's widest layer
_GPU_BATCHES_FOR_A_SYNC = 8
_FEWEST_DRAWS_A_THREAD = 4  # Fewer would be shared out unevenly, so the threads then share out the images.
_LARGEST_BATCH = 65_536
_FEWEST_SAMPLES_FOR_A_COPY = 200
_VALUES_WORTH_COMPILING = 50_000  # of an input. Choosing the engine twice would take longer than loading the kernel.
_SECONDS_BEFORE_COMPILING = 2.0  # by when the first results are out, and a short job is over

Voter = Callable[[int, int], Iterator[Tensor]]  # from a range of draws to votes of shape (images, some of the draws)


class Sampler:
    """When `engine` changes, the fast engine has failed its audit: whoever keeps earlier counts must discard them."""

    def __init__(
        self,
        model: nn.Module,
        images: Tensor,
        settings: SmoothingSettings,
        batch_size: int | None,
        noise: type[Noise] = Noise,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size must be at least 1, not {batch_size}.")
        self.settings = settings
        self.device = device_of(model)
        self._asked_batch_size = batch_size
        self._limit = BatchLimit(batch_size or _LARGEST_BATCH)
        self._look_ahead = LookAhead(self._cast)
        self._sources = RandomSources(model)
        self._row_by_row: RowByRow | None = None
        self._latest_parts: tuple[Network, list[int], Tensor] | None = None
        self._model_lock = threading.Lock()
        self._seconds = 0.0
        with self._sources.borrowed():
            with arithmetic("float32", self.device):
                self.model, self.images = adapted(model, images)
            self.compiled = kernel_is_loaded() or self.images[0].numel() > _VALUES_WORTH_COMPILING
            self._choose_engine()
        self.classes = self.model.classes
        count = group_count(len(self.images))
        # Interleaved, so that a set sorted by class doesn't give each class noise of its own.
        self.groups = [torch.arange(group, len(self.images), count).numpy() for group in range(count)]
        self.noise = noise(tuple(self.images.shape[1:]), settings.sigma, settings.seed, count, self.device)
        note = settings.units_note(self.model.spec)
        if note and within_bounds(self.model.spec, self.images):
            warnings.warn(note, stacklevel=2)

    @property
    def rewritten(self) -> bool:
        return self.network.backend is not None

    @property
    def is_audited(self) -> bool:
        """A float32 copy stands in for the model. One in bfloat16 is a classifier of its own."""
        return self.network.close_call is not None

    @property
    def engine(self) -> Engine:
        if self._row_by_row:
            return "row_by_row"
        return "fast" if self.rewritten else "batched"

    @property
    def precision(self) -> str:
        """What the votes are computed in."""
        asked = self.settings.precision
        own = dtype_name(self.model.dtype)
        return asked if own == "float32" or (own, asked) == ("float16", "bfloat16") else own

    @property
    def _budget(self) -> int:
        if self.device.type != "cpu":
            return gpu_memory(self.device) // _GPU_BYTES_FOR_A_VALUE
        # The model itself is one batch across all cores, where a rewritten one is a batch to each.
        return CACHED_VALUES * (1 if self.rewritten else 4)

    @property
    def batch_size(self) -> int:
        fitting = self._budget // self.network.row_values
        # A wide network also has large weights, which a tiny batch would fetch for too little work.
        rows = max(fitting, min(4 * fitting, 32), self._fewest_rows)
        return min(self._limit.rows, self._asked_batch_size or rows)

    @property
    def _fewest_rows(self) -> int:
        wanted = max(_FEWEST_ROWS, self.network.efficient_rows)
        return max(1, min(wanted, _MOST_VALUES_FOR_THOSE // self.network.row_values))

    def _choose_engine(self) -> None:
        self._examples = self._inputs(evenly_spaced(len(self.images), 4))
        self.network = plain_network(self.model, self._examples[0].numel())
        inputs = self._examples[[0, len(self._examples) // 2, -1]] + trial_noise(self._examples, self.settings, 3)
        rounding = torch.finfo(torch.bfloat16 if self.settings.precision != "float32" else self.model.dtype).eps
        with self._running():
            self.behaviour = examine(self.model, self._sources, inputs)
            if reason := reason_for_single_rows(self.model, self._sources, self.behaviour, inputs, rounding):
                self._go_row_by_row(reason)
            elif not self._is_too_short_for_a_copy:
                self.network = fastest_network(self.model, self._examples, self.settings, self.compiled)

    @property
    def _is_too_short_for_a_copy(self) -> bool:
        """Checking a copy takes some thirty passes, which matter on photographs."""
        is_short = len(self.images) * self.settings.n < _FEWEST_SAMPLES_FOR_A_COPY
        return is_short and self.settings.precision == "float32" and self.model.spec.is_large

    def _go_row_by_row(self, reason: str) -> None:
        self._row_by_row = RowByRow(self.model, self._sources, self.behaviour, self._examples[0], self.settings.seed)
        self._row_by_row.check_unchanged()
        warnings.warn(
            f"The model {reason}. To keep its votes independent it runs on one input at a time.", stacklevel=2
        )

    def give_up_fast_engine(self, model_repeats: bool = True) -> None:
        self.network = plain_network(self.model, self.network.row_values)
        self._look_ahead.forget()
        if not model_repeats:
            self.behaviour = replace(self.behaviour, repeats=False)
            with self._sources.borrowed(), self._running():
                self._go_row_by_row("draws random numbers")

    def change_sigma(self, sigma: float) -> None:
        """For trying several levels of noise with one engine. The same draws are scaled anew."""
        self.settings = self.settings.model_copy(update={"sigma": sigma})
        self.noise.sigma = sigma
        self._look_ahead.forget()

    def compile_if_due(self) -> None:
        due = self._seconds > _SECONDS_BEFORE_COMPILING and self.device.type == "cpu"
        if due and self.is_audited and not self.compiled:
            with self._running():
                network = fastest_network(self.model, self._examples, self.settings, compiled=True)
            self.compiled = True
            if network.close_call is not None:
                self.network = network

    @contextmanager
    def _running(self) -> Iterator[None]:
        with evaluating(self.model), torch.no_grad(), arithmetic(self.settings.precision, self.device):
            yield

    def _inputs(self, rows: Tensor) -> Tensor:
        return as_float(self.images[rows]).to(self.device)

    def count_votes(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        """Votes of the group's draws start to stop - 1, a row an image. The last column counts NaN outputs."""
        started = time.perf_counter()
        try:
            counts = self._limit.run(partial(self._count, group, rows, start, stop))
        except AuditFailed as failure:
            warnings.warn("The fast engine failed its audit, so the model itself recounts every vote.", stacklevel=2)
            self.give_up_fast_engine(failure.model_repeats)
            return self.count_votes(group, rows, start, stop)
        self._seconds += time.perf_counter() - started
        return counts

    def _count(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        draws_in_a_batch = self.batch_size // len(rows)
        if self.device.type != "cpu" and not self._row_by_row and stop - start < draws_in_a_batch:
            horizon = min(start + draws_in_a_batch, self.settings.n)
            return self._counted(self._look_ahead.votes(group, rows, start, stop, horizon))
        with self._sources.borrowed() if self._row_by_row else nullcontext(), self._running():
            return self._count_on_all_cores(group, rows, start, stop)

    def _cast(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        with self._running():
            return torch.cat(list(self._voter(group, rows)(start, stop)), dim=1).cpu()

    def _counted(self, votes: Tensor) -> Tensor:
        counts = votes.new_zeros(len(votes), self.classes + 1)
        return counts.scatter_add_(1, votes % (self.classes + 1), torch.ones_like(votes))

    def _count_on_all_cores(self, group: int, rows: Tensor, start: int, stop: int) -> Tensor:
        @torch.no_grad()
        def count(voter: Voter, first: int, end: int) -> Tensor:
            return sum(map(self._counted, voter(first, end)), torch.zeros((), dtype=torch.long))

        if not (self.rewritten and self.device.type == "cpu"):
            return count(self._voter(group, rows), start, stop).cpu()
        _, threads = batch_threads()
        draws = stop - start
        if draws < _FEWEST_DRAWS_A_THREAD * threads and draws % threads and len(rows) >= 2 * threads:
            voters = [self._voter(group, some) for some in rows.tensor_split(threads)]
            return torch.cat(on_batch_threads(partial(count, voter, start, stop) for voter in voters))
        voter = self._voter(group, rows)
        cuts = sorted({start + draws * part // threads for part in range(threads + 1)})
        parts = on_batch_threads(partial(count, voter, first, end) for first, end in itertools.pairwise(cuts))
        return torch.stack(parts).sum(dim=0)

    def _voter(self, group: int, rows: Tensor) -> Voter:
        images = self._inputs(rows)
        if self._row_by_row:
            return partial(self._single_votes, self._row_by_row, group, rows, images)
        return partial(self._batched_votes, group, images, self._image_parts(rows.tolist(), images))

    def _image_parts(self, rows: list[int], images: Tensor) -> Tensor:
        """The latest are kept: a step on photographs has only a few draws, and the next has the same rows."""
        if self._latest_parts is None or self._latest_parts[:2] != (self.network, rows):
            self._latest_parts = self.network, rows, self.network.image_part(images)
        return self._latest_parts[2]

    def _single_votes(
        self, row_by_row: RowByRow, group: int, rows: Tensor, images: Tensor, start: int, stop: int
    ) -> Iterator[Tensor]:
        first = start
        for noise in self._noise_batches(group, len(images), start, stop):
            numbered = zip(rows.tolist(), images, strict=True)
            votes = torch.stack([row_by_row.votes(row, image + noise, first) for row, image in numbered])
            row_by_row.check_unchanged()
            yield votes
            first += len(noise)

    def _batched_votes(self, group: int, images: Tensor, parts: Tensor, start: int, stop: int) -> Iterator[Tensor]:
        batches = self._noise_batches(group, len(images), start, stop)
        if self.network.close_call is None:
            yield from (top_class(self._logits(parts, noise)) for noise in batches)
            return
        audit = Audit(self._model_logits, self.network.close_call, self.batch_size)
        first = start
        # Finding the near-ties makes a GPU wait, so there it is done for several batches at once.
        for noises in itertools.batched(batches, 1 if images.is_cpu else _GPU_BATCHES_FOR_A_SYNC):
            logits = _joined([self._logits(parts, noise) for noise in noises], dim=1)
            yield self._audited_votes(logits, images, _joined(noises, dim=0), first, audit)
            first += logits.shape[1]
        audit.settle()

    def _noise_batches(self, group: int, images: int, start: int, stop: int) -> Iterator[Tensor]:
        # The noise's own features are wider than what follows a pooling layer, hence a part of a batch at a time.
        fitting = max(self._fewest_rows, self._budget // self.images[0].numel())
        size = min(max(1, self.batch_size // min(4, images)), fitting)
        stride = self.noise.block * max(1, size // self.noise.block)
        cuts = [start, *range(start - start % self.noise.block + stride, stop, stride), stop]
        for first, end in itertools.pairwise(cuts):
            yield from self.noise(group, first, end).tensor_split(math.ceil((end - first) / size))

    def _logits(self, image_parts: Tensor, noise: Tensor) -> Tensor:
        """Of shape (images, draws, classes)."""
        noise_part = self.network.noise_part(noise)
        batches = image_parts.tensor_split(math.ceil(len(image_parts) / max(1, self.batch_size // len(noise))))
        logits = torch.cat([self.network.finish(parts, noise_part) for parts in batches])
        return logits.view(len(image_parts), len(noise), -1)

    def _audited_votes(self, logits: Tensor, images: Tensor, noise: Tensor, first: int, audit: Audit) -> Tensor:
        for draw in audited_draws(first, first + len(noise)):
            audit.add(images + noise[draw - first], logits[:, draw - first])
        votes = logits.max(dim=2).indices
        # Near-ties are recomputed by the model itself.
        tied_images, tied_draws = close_calls(logits, audit.margin).nonzero(as_tuple=True)
        for offset in range(0, len(tied_images), self.batch_size):
            some = slice(offset, offset + self.batch_size)
            inputs = images[tied_images[some]] + noise[tied_draws[some]]
            votes[tied_images[some], tied_draws[some]] = top_class(self._model_logits(inputs))
        return votes

    def _model_logits(self, inputs: Tensor) -> Tensor:
        with self._model_lock:
            return logits_of(self.model, inputs)


def _joined(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """A single one isn't copied."""
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors), dim)

"""Running searches on a model. The model itself judges each result, so no attack grades its own work."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.data.dataset import as_float, evenly_spaced
from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.apgd import apgd
from geoviz.evaluation.attacks.batch import Batch
from geoviz.evaluation.attacks.pgd import pgd
from geoviz.evaluation.attacks.square import square
from geoviz.evaluation.attacks.surrogate import Surrogate
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models import borrowing
from geoviz.models.graph.threads import batch_threads
from geoviz.models.precision import arithmetic
from geoviz.steps import Progress, Steps

Search = Callable[[Batch], Tensor]
_WORTH_THREADS = 5e7  # multiplications in one pass
_BATCH_VALUES = {"cpu": 1_000_000, "mps": 8_000_000, "cuda": 32_000_000}


def pgd_searches(steps: int, restarts: int = 0) -> list[Search]:
    return [partial(pgd, steps=steps), *[partial(pgd, steps=steps, random_start=True)] * restarts]


def auto_searches(steps: int, rivals: int, queries: int, restarts: int = 0) -> list[Search]:
    """Cheap ones first, since each leaves less for the next."""
    retries = [None, 0, None, 1 % rivals] * 3 * (steps >= 100)
    runs: list[Search] = [partial(apgd, steps=steps, rivals=[None, 0], retries=retries)]
    runs += [partial(apgd, steps=steps, rivals=range(1, rivals))] * (rivals > 1)
    runs *= 1 + restarts
    return [partial(pgd, steps=min(10, steps)), *runs, partial(square, queries=queries)]


class Attacker:
    def __init__(self, model: nn.Module, images: Tensor, labels: Tensor, seed: int = 0) -> None:
        images, self.classes = borrowing.checked_inputs(model, images)
        self.spec, device = borrowing.spec_for(model, images), borrowing.device_of(model)
        borrowing.check_bounds(self.spec, images)
        self.model, self.seed, self._batches_run = model, seed, 0
        self.origins = as_float(images).to(device).clone()
        self.labels = borrowing.checked_labels(labels, len(images), self.classes).to(device).clone()
        self.clean = self._answers(self.origins)
        with self._running():
            self.surrogate = Surrogate(model, self.origins[evenly_spaced(len(images), 4)])
        self._batch_size = max(4, min(4096, _BATCH_VALUES[device.type] // self.surrogate.widest_row))

    @contextmanager
    def _running(self) -> Iterator[None]:
        """In true float32: TF32's rounding would undo attacks that only just succeed."""
        with borrowing.evaluating(self.model), arithmetic("float32", self.origins.device):
            yield

    def _answers(self, inputs: Tensor) -> Tensor:
        with self._running():
            return borrowing.top_class(borrowing.logits_of(self.model, inputs))

    def break_all(self, searches: list[Search], rows: Tensor, threat: Threat) -> Steps[tuple[Tensor, Tensor]]:
        """For these rows, the worst input found and the model's answer to it. A broken row gets no further search."""
        worst, answers = self.origins[rows], self.clean[rows]
        for stage, search in enumerate(searches):
            standing = (answers == self.labels[rows]).nonzero().flatten()
            for number, parts in enumerate(rounds := self._rounds(standing)):
                yield Progress(stage="Attacking", fraction=(stage + number / len(rounds)) / len(searches))
                done = torch.cat(parts)
                found = self._run(search, [(rows[part], threat[part]) for part in parts])
                worst[done] = threat[done].project(found, self.origins[rows[done]])
                answers[done] = self._answers(worst[done])
        return worst, answers

    def _rounds(self, rows: Tensor) -> list[list[Tensor]]:
        """Batches, grouped into those that run at once."""
        if len(rows) == 0:
            return []
        # Tiny batches would only queue for the interpreter.
        shared = self.surrogate.rewritten and len(rows) * self.surrogate.multiplications > _WORTH_THREADS
        threads = batch_threads()[1] if shared and rows.device.type == "cpu" else 1
        count = math.ceil(len(rows) / self._batch_size / threads) * threads
        batches = list(rows.tensor_split(max(1, min(count, len(rows) // 4))))
        return [batches[first : first + threads] for first in range(0, len(batches), threads)]

    def _run(self, search: Search, parts: list[tuple[Tensor, Threat]]) -> Tensor:
        batches = []
        for rows, threat in parts:
            generator = seeded_generator(rows.device, self.seed, self._batches_run)
            batches.append(
                Batch(self.surrogate, self.origins[rows], self.labels[rows], threat, generator, self._batch_size)
            )
            self._batches_run += 1
        with self._running():
            return torch.cat(list((batch_threads()[0].map if len(batches) > 1 else map)(search, batches)))

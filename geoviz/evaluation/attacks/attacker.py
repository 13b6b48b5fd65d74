"""Running attacks on a model. The model itself judges each result, whatever the attack's faster copy of it says."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from geoviz.data.dataset import as_float, evenly_spaced
from geoviz.devices import seeded_generator
from geoviz.evaluation.attacks.apgd import apgd
from geoviz.evaluation.attacks.batch import FLOAT32_ROUNDING, AttackBatch
from geoviz.evaluation.attacks.first_gradients import FirstGradients
from geoviz.evaluation.attacks.pgd import pgd
from geoviz.evaluation.attacks.square import square
from geoviz.evaluation.attacks.surrogate import Surrogate
from geoviz.evaluation.attacks.threat import Threat
from geoviz.graph.threads import batch_threads, on_batch_threads
from geoviz.memory import BatchLimit, gpu_memory
from geoviz.models import calling
from geoviz.models.adapter import adapted
from geoviz.models.analysis.behaviour import examine
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.precision import arithmetic
from geoviz.steps import Progress, Steps

Search = Callable[[AttackBatch], Tensor]
_WORTH_THREADS = 5e7  # multiplications in one pass
_CPU_BATCH_VALUES = 1_000_000  # in the widest layer: what stays in the cache
_GPU_MEMORY_SHARE = 0.2  # for all the layers of a batch
# Of a model with noise of its own: draws for each gradient, and for choosing among the examples found.
_GRADIENT_DRAWS = 16
_CHOOSING_DRAWS = 64


class Verdicts(NamedTuple):
    answers: Tensor  # the commonest, over the model's own draws
    hits: Tensor  # the share of those draws on which it is right


def pgd_searches(steps: int, restarts: int = 0) -> list[Search]:
    return [partial(pgd, steps=steps, random_start=run > 0) for run in range(1 + restarts)]


def auto_searches(steps: int, rivals: int, queries: int, restarts: int = 0) -> list[Search]:
    """Cheap ones first, since each leaves less for the next."""
    retries: list[int | None] = []
    if steps >= 100:
        second_rival = 1 if rivals > 1 else 0
        retries = [None, 0, None, second_rival] * 3
    searches: list[Search] = [partial(pgd, steps=min(10, steps))]
    for _ in range(1 + restarts):
        searches.append(partial(apgd, steps=steps, rivals=[None, 0], retries=retries))
        if rivals > 1:
            searches.append(partial(apgd, steps=steps, rivals=range(1, rivals)))
    return [*searches, partial(square, queries=queries)]


def noisy_auto_searches(steps: int, restarts: int) -> list[Search]:
    """As in AutoAttack's version for random models, without the black-box search, which noise would steer."""
    runs = [partial(apgd, steps=steps, rivals=[rival]) for _ in range(1 + restarts) for rival in (None, 0)]
    return [partial(pgd, steps=min(40, steps)), *runs]


class Attacker:
    def __init__(self, model: nn.Module, images: Tensor, labels: Tensor, seed: int = 0) -> None:
        self.seed = seed
        self._device = calling.device_of(model)
        self._batches_run = 0
        self._passes_seeded = 0
        self._sources = RandomSources(model)
        with self._sources.borrowed(), arithmetic("float32", self._device):
            self.model, images = adapted(model, images)
            self.classes = self.model.classes
            self.spec = self.model.spec
            calling.check_bounds(self.spec, images)
            self.origins = as_float(images).to(self._device).clone()
            self.labels = calling.checked_labels(labels, len(images), self.classes).to(self._device).clone()
            examples = self.origins[evenly_spaced(len(images), 2 if self.spec.is_large else 4)]
            with calling.evaluating(self.model):
                behaviour = examine(self.model, self._sources, examples[[0, -1]])
                self.surrogate = Surrogate(self.model, examples, rewrite=not behaviour.irregularity)
        self.noisy = behaviour.is_noisy
        self._may_draw = bool(behaviour.irregularity)
        self._limit = BatchLimit(self._batch_size)
        self._first_gradients: FirstGradients | None = None
        self.clean = self.verdicts(self.origins, self.labels).answers

    def keep_first_gradients(self) -> None:
        """For a search over ε. Looking them up would make a GPU wait."""
        if self._device.type == "cpu" and not self._may_draw:
            self._first_gradients = FirstGradients(self._forward, self.origins, self.labels)

    @property
    def _batch_size(self) -> int:
        if self._device.type == "cpu":
            rows = _CPU_BATCH_VALUES // self.surrogate.widest_row
        else:
            passes = _GRADIENT_DRAWS if self.noisy else 1  # Each stays in memory until the backward pass.
            row_bytes = torch.float32.itemsize * self.surrogate.whole_row * passes
            rows = int(_GPU_MEMORY_SHARE * gpu_memory(self._device) / row_bytes)
        return max(4, min(4096, rows))

    @contextmanager
    def _running(self) -> Iterator[None]:
        """In true float32: TF32's rounding would undo attacks that only just succeed."""
        draws = self._fresh_draws() if self._may_draw else nullcontext()
        with draws, calling.evaluating(self.model), arithmetic("float32", self._device):
            yield

    @contextmanager
    def _fresh_draws(self) -> Iterator[None]:
        """The model's own draws follow from the seed. A model that draws only on some inputs is noticed here."""
        with self._sources.borrowed():
            self._sources.streams(self.seed)(self._passes_seeded)
            self._passes_seeded += 1
            before = self._sources.states()
            yield
            self.noisy |= self._sources.states() != before

    def verdicts(self, inputs: Tensor, labels: Tensor, draws: int = _CHOOSING_DRAWS) -> Verdicts:
        """The model's own answers. A model without noise of its own is asked once."""
        with self._running():
            passes = range(draws if self.noisy else 1)
            answers = torch.stack([calling.top_class(calling.logits_of(self.model, inputs)) for _ in passes])
        return Verdicts(answers.cpu().mode(dim=0).values.to(self._device), (answers == labels).float().mean(dim=0))

    def break_all(self, searches: list[Search], rows: Tensor, threat: Threat) -> Steps[tuple[Tensor, Tensor]]:
        """For these rows, the worst input found and the model's answer to it. A broken row gets no further search."""
        return self.break_in_stages([(search, threat) for search in searches], rows)

    def break_in_stages(self, stages: list[tuple[Search, Threat]], rows: Tensor) -> Steps[tuple[Tensor, Tensor]]:
        worst = self.origins[rows]
        labels = self.labels[rows]
        if self.noisy:
            answers, hits = self.verdicts(worst, labels)
        else:
            answers = self.clean[rows]
            hits = (answers == labels).float()
        for stage, (search, threat) in enumerate(stages):
            rounds = self._rounds(hits.nonzero().flatten())
            for number, parts in enumerate(rounds):
                yield Progress(stage="Attacking", fraction=(stage + number / len(rounds)) / len(stages))
                tried = torch.cat(parts)
                found = self._limit.run(partial(self._run, search, [(rows[part], threat[part]) for part in parts]))
                self._batches_run += len(parts)
                found = threat[tried].project(found, self.origins[rows[tried]])
                new = self.verdicts(found, labels[tried])
                as_strong = new.hits <= hits[tried]
                kept = tried[as_strong]
                worst[kept] = found[as_strong]
                answers[kept] = new.answers[as_strong]
                hits[kept] = new.hits[as_strong]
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

    def _forward(self, inputs: Tensor) -> Tensor:
        """Once memory has run out, a batch keeps its rows and its random starts, but goes through in parts."""
        forward = partial(self.surrogate.averaged, draws=_GRADIENT_DRAWS) if self.noisy else self.surrogate
        if self._limit.rows >= self._batch_size:
            return forward(inputs)
        return torch.cat([checkpoint(forward, part, use_reentrant=False) for part in inputs.split(self._limit.rows)])

    def _run(self, search: Search, parts: list[tuple[Tensor, Threat]]) -> Tensor:
        batches = [
            AttackBatch(
                self._forward,
                origins=self.origins[rows],
                labels=self.labels[rows],
                threat=threat,
                generator=seeded_generator(rows.device, self.seed, number),
                room=self._batch_size,
                rounding=max(FLOAT32_ROUNDING, 2 * torch.finfo(self.model.dtype).eps),
                noisy=self.noisy,
                first_gradient=partial(self._first_gradients, rows) if self._first_gradients else None,
            )
            for number, (rows, threat) in enumerate(parts, start=self._batches_run)
        ]
        with self._running():
            if len(batches) == 1:
                return search(batches[0])
            return torch.cat(on_batch_threads(partial(search, batch) for batch in batches))

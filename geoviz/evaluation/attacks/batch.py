"""A batch under attack. An input leaves it as soon as it is broken, and costs nothing more."""

from collections.abc import Callable

import torch
from torch import Tensor

from geoviz.evaluation.attacks.losses import Forward, clearly_wrong
from geoviz.evaluation.attacks.threat import Threat, per_row

FLOAT32_ROUNDING = 1e-4
_GPU_DROPS = (0, 2, 6)  # the early steps, in which most inputs break
_GPU_DROPS_EVERY = 16


class AttackBatch:
    def __init__(
        self,
        forward: Forward,
        origins: Tensor,
        labels: Tensor,
        threat: Threat,
        generator: torch.Generator,
        room: int = 1,
        rounding: float = FLOAT32_ROUNDING,
        noisy: bool = False,
        first_gradient: Callable[[], tuple[Tensor, Tensor]] | None = None,
    ) -> None:
        """`room` is how many rows would still make an efficient batch. `rounding` is the logits' relative error."""
        self.forward = forward
        self.origins = origins
        self.labels = labels
        self.threat = threat
        self.generator = generator
        self.room = room
        self.rounding = rounding
        self.noisy = noisy
        self.first_gradient = first_gradient  # at the origins, with their logits, where it is kept
        self._result = origins.clone()
        self._rows = torch.arange(len(origins), device=origins.device)
        self._waiting: tuple[Tensor, Tensor] | None = None  # which rows are broken but not yet dropped, and where

    def __len__(self) -> int:
        return len(self._rows)

    def repeated(self, times: int) -> "AttackBatch":
        rows = torch.arange(len(self), device=self.origins.device).repeat(times)
        return AttackBatch(
            self.forward,
            origins=self.origins[rows],
            labels=self.labels[rows],
            threat=self.threat[rows],
            generator=self.generator,
            rounding=self.rounding,
            noisy=self.noisy,
        )

    def random_start(self) -> Tensor:
        return self.threat.random_start(self.origins, self.generator)

    def after_step(self, step: int, logits: Tensor, current: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """`drop_broken` for an inner loop. Dropping makes a GPU wait, so there most steps only note what broke."""
        if current.is_cpu or self.noisy or step in _GPU_DROPS or step % _GPU_DROPS_EVERY == 0:
            return self.drop_broken(logits, current, *state)
        self._waiting = self._with_waiting(clearly_wrong(logits, self.labels, self.rounding), current)
        return current, *state

    def _with_waiting(self, done: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
        """Rows that broke earlier count as done, at the point where they broke."""
        if self._waiting is None:
            return done, current
        broken, points = self._waiting
        return done | broken, points.where(per_row(broken, points), current)

    def drop_broken(self, logits: Tensor, current: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        if self.noisy:  # Just past the boundary, the model is still right on half of its draws.
            return current, *state
        return self.drop(clearly_wrong(logits, self.labels, self.rounding), current, *state)

    def drop(self, done: Tensor, current: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """Settle these rows at `current`, and return it and the attack's other state without them."""
        done, current = self._with_waiting(done, current)
        self._waiting = None
        kept = (~done).nonzero().flatten()
        if len(kept) == len(self):
            return current, *state
        self._result[self._rows] = current  # The rows that go on are written again later.
        self._rows = self._rows[kept]
        self.origins = self.origins[kept]
        self.labels = self.labels[kept]
        self.threat = self.threat[kept]
        return current[kept], *(each[kept] for each in state)

    def result(self, current: Tensor) -> Tensor:
        _, current = self._with_waiting(torch.ones_like(self._rows, dtype=torch.bool), current)
        self._result[self._rows] = current
        return self._result

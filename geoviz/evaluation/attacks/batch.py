"""A batch under attack. An input leaves it as soon as it is broken, and costs nothing more."""

import torch
from torch import Tensor

from geoviz.evaluation.attacks.losses import Forward, clearly_wrong
from geoviz.evaluation.attacks.threat import Threat

FLOAT32_ROUNDING = 1e-4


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
        self._result = origins.clone()
        self._rows = torch.arange(len(origins), device=origins.device)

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

    def drop_broken(self, logits: Tensor, current: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        if self.noisy:  # Just past the boundary, the model is still right on half of its draws.
            return current, *state
        return self.drop(clearly_wrong(logits, self.labels, self.rounding), current, *state)

    def drop(self, done: Tensor, current: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """Settle these rows at `current`, and return it and the attack's other state without them."""
        if not done.any():
            return current, *state
        self._result[self._rows[done]] = current[done]
        kept = (~done).nonzero().flatten()
        self._rows = self._rows[kept]
        self.origins = self.origins[kept]
        self.labels = self.labels[kept]
        self.threat = self.threat[kept]
        return current[kept], *(each[kept] for each in state)

    def result(self, current: Tensor) -> Tensor:
        self._result[self._rows] = current
        return self._result

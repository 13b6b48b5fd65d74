"""The gradient at each unchanged input. A search over ε starts from it again and again."""

from functools import partial

import torch
from torch import Tensor

from geoviz.evaluation.attacks.losses import Forward, input_gradient, log_odds


class FirstGradients:
    """For a model that is a fixed function. Threads may share it, each with its own rows."""

    def __init__(self, forward: Forward, origins: Tensor, labels: Tensor) -> None:
        self._forward = forward
        self._origins = origins
        self._labels = labels
        self._known: dict[int, tuple[Tensor, Tensor]] = {}

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the gradient of PGD's loss."""
        if new := [row for row in rows.tolist() if row not in self._known]:
            loss = partial(log_odds, labels=self._labels[new])
            logits, _, gradients = input_gradient(self._forward, self._origins[new], loss)
            self._known.update(zip(new, zip(logits, gradients, strict=True), strict=True))
        logits_by_row, gradients_by_row = zip(*(self._known[row] for row in rows.tolist()), strict=True)
        return torch.stack(logits_by_row), torch.stack(gradients_by_row)
